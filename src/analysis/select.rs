//! Chooses stages and frames by name, kind, queue, process and time.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use stagelight_format::glob::Glob;
use stagelight_format::level::Kind;

use crate::trace::{
    FrameTrack, KINDS, PASS_BY_ATTACHMENTS, Pipeline, Process, Queue, Stage, StageName, Trace,
    Values,
};

/// Matches names by a glob with `*`, `?`, `[a-z]` and `{a,b}`. A pattern also matches its own
/// text, brackets and all.
#[derive(Clone, Debug)]
pub struct Pattern(Glob);

impl Pattern {
    /// Makes a pattern that matches this name alone.
    pub fn exactly(name: &str) -> Result<Self, String> {
        let mut escaped = String::new();
        for character in name.chars() {
            if "*?[]{}\\".contains(character) {
                escaped.push('\\');
            }
            escaped.push(character);
        }
        escaped.parse()
    }

    /// Tells whether the pattern matches the whole of `name`.
    pub fn matches(&self, name: &str) -> bool {
        self.0.matches(name)
    }

    pub(crate) fn matches_pipeline(&self, pipeline: &Pipeline) -> bool {
        pipeline.words().any(|word| self.matches(&word))
    }

    /// Tells whether the pattern is meant for unnamed passes under the names of their attachments.
    pub(crate) fn is_for_attachments(&self) -> bool {
        self.as_str().starts_with(PASS_BY_ATTACHMENTS)
    }

    /// Tells whether the pattern may match names that it does not spell out.
    pub(crate) fn is_wide(&self) -> bool {
        self.as_str().contains(['*', '?', '['])
    }

    /// Returns the pattern as it was written.
    pub fn as_str(&self) -> &str {
        self.0.text()
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let glob = Glob::new(text);
        match glob.fault() {
            None => Ok(Self(glob)),
            Some(fault) => Err(format!("{text:?} is not a valid pattern: {fault}")),
        }
    }
}

/// Tells whether a name passes a pattern that may not be set.
pub(crate) fn passes(pattern: &Option<Pattern>, name: &str) -> bool {
    pattern.as_ref().is_none_or(|pattern| pattern.matches(name))
}

/// Finds a kind of stage by its name, as people type it.
pub(crate) fn parse_kind(text: &str) -> Result<Kind, String> {
    let is_separator = |character: char| character == '-' || character.is_whitespace();
    let name = text.trim().to_lowercase().replace(is_separator, "_");
    Kind::named(&name)
        .filter(|kind| Kind::OF_STAGES.contains(kind))
        .ok_or_else(|| format!("{text:?} is not a kind: the kinds are {}", KINDS.join(", ")))
}

/// Says which stages to look at. A field that is `None` lets every stage through.
///
/// It displays as `label "shadow*" within "frame"`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Filter {
    /// The stage's name must match this.
    pub name: Option<Pattern>,
    /// The stage must be of the kind with this name, which [`Kind::name`] gives.
    pub kind: Option<&'static str>,
    /// The queue's name must match this, such as `Compute*`.
    pub queue: Option<Pattern>,
    /// The process's name or id must match this.
    pub process: Option<Pattern>,
    /// The name of a label that encloses the stage must match this.
    pub within: Option<Pattern>,
    /// Stages that start earlier are left out. The time counts from the trace's first stage.
    pub from: Option<u64>,
    /// Stages that start then or later are left out. The time counts from the trace's first stage.
    pub to: Option<u64>,
}

impl Filter {
    /// Finds one of [`KINDS`] by its name. The name may be in any letter case, and may have
    /// spaces or hyphens for its underscores.
    pub fn parse_kind(text: &str) -> Result<&'static str, String> {
        parse_kind(text).map(Kind::name)
    }

    /// Returns the stages that pass, queue by queue.
    pub fn stages<'a>(&self, trace: &'a Trace) -> Vec<(&'a Queue, Stage)> {
        self.on(trace).stages().collect()
    }

    /// Returns the stages of [`Self::stages`], each with its values of counters.
    pub fn stages_with_values<'a>(&self, trace: &'a Trace) -> Vec<(&'a Queue, Stage, Values<'a>)> {
        let selection = self.on(trace);
        let mut stages = Vec::new();
        for queue in selection.queues() {
            let mut passes = selection.stage_test();
            let passing = trace
                .stages_with_values(queue)
                .filter(|&(stage, _)| passes(stage));
            stages.extend(passing.map(|(stage, values)| (queue, stage, values)));
        }
        stages
    }

    /// Returns each track of frames whose process passes, with the indices of its frames that
    /// start between `from` and `to`. A track without such frames is left out.
    pub fn frames<'a>(&self, trace: &'a Trace) -> Vec<(&'a FrameTrack, Range<usize>)> {
        let window = self.window(trace);
        trace
            .frame_tracks()
            .iter()
            .filter(|track| self.takes_process(&track.process))
            .map(|track| (track, track.starting_in(&window)))
            .filter(|(_, indices)| !indices.is_empty())
            .collect()
    }

    /// Matches the patterns against each of the trace's names once, and not for every stage.
    pub(crate) fn on<'a>(&self, trace: &'a Trace) -> Selection<'a, '_> {
        let role = |stage: &StageName| NameRole {
            is_wanted: passes(&self.name, &stage.name)
                && self.kind.is_none_or(|kind| kind == stage.kind),
            // Other producers have no labels, and any of their stages may enclose others.
            encloses: matches!(stage.kind(), Kind::Label | Kind::Other)
                && self
                    .within
                    .as_ref()
                    .is_some_and(|label| label.matches(&stage.name)),
        };
        let window = self.window(trace);
        Selection {
            trace,
            filter: self,
            roles: trace.names().iter().map(role).collect(),
            goes_by_identity: self.name.as_ref().is_some_and(Pattern::is_for_attachments),
            window: window.start.max(trace.span().start)..window.end,
            frame_window: window,
        }
    }

    /// Returns the time to look at. Without `from`, it includes what came before the first stage.
    pub(crate) fn window(&self, trace: &Trace) -> Range<u64> {
        let start = self.from.map_or(0, |from| trace.after_start(from));
        let end = self.to.map_or(u64::MAX, |to| trace.after_start(to));
        start..end
    }

    pub(crate) fn takes_process(&self, process: &Process) -> bool {
        self.takes_name_or_pid(process.name.as_deref(), Some(process.pid))
    }

    fn takes_queue(&self, queue: &Queue) -> bool {
        passes(&self.queue, &queue.name)
            && self.takes_name_or_pid(queue.process.as_deref(), queue.pid)
    }

    fn takes_name_or_pid(&self, name: Option<&str>, pid: Option<i32>) -> bool {
        self.process.as_ref().is_none_or(|pattern| {
            name.is_some_and(|name| pattern.matches(name))
                || pid.is_some_and(|pid| pattern.matches(&pid.to_string()))
        })
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = self.name.as_ref().map_or("*", Pattern::as_str);
        write!(f, "{} \"{name}\"", self.kind.unwrap_or("stage"))?;
        for (words, pattern) in [
            ("within", &self.within),
            ("on queue", &self.queue),
            ("in process", &self.process),
        ] {
            if let Some(pattern) = pattern {
                write!(f, " {words} \"{}\"", pattern.as_str())?;
            }
        }
        Ok(())
    }
}

/// Holds a filter that has been made ready for one trace.
pub(crate) struct Selection<'a, 'f> {
    trace: &'a Trace,
    filter: &'f Filter,
    /// Each of the trace's names has its role at the same index.
    roles: Vec<NameRole>,
    goes_by_identity: bool,
    pub window: Range<u64>,
    /// The first frame may begin before the first stage.
    pub frame_window: Range<u64>,
}

#[derive(Clone, Copy)]
struct NameRole {
    is_wanted: bool,
    /// Stages of this name are those that the filter's `within` means.
    encloses: bool,
}

impl<'a> Selection<'a, '_> {
    pub fn takes_queue(&self, queue: &Queue) -> bool {
        self.filter.takes_queue(queue)
    }

    pub fn queues(&self) -> impl Iterator<Item = &'a Queue> {
        let queues = self.trace.queues().iter();
        queues.filter(|queue| self.filter.takes_queue(queue))
    }

    /// Returns the stages that pass, queue by queue.
    pub fn stages(&self) -> impl Iterator<Item = (&'a Queue, Stage)> {
        self.queues().flat_map(|queue| {
            let mut passes = self.stage_test();
            let passing = queue.stages().filter(move |&stage| passes(stage));
            passing.map(move |stage| (queue, stage))
        })
    }

    /// Returns a test for the stages of one queue. It remembers the enclosing labels, so it must
    /// be given every stage, in order.
    pub fn stage_test(&self) -> impl FnMut(Stage) -> bool {
        let mut enclosed_until = self.filter.within.is_none().then_some(u64::MAX);
        move |stage| {
            let named = if self.goes_by_identity {
                self.trace.identified(stage)
            } else {
                stage
            };
            let role = self.roles[named.name as usize];
            let passes = role.is_wanted
                && enclosed_until >= Some(stage.end())
                && self.window.contains(&stage.start());
            if role.encloses {
                enclosed_until = enclosed_until.max(Some(stage.end()));
            }
            passes
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exact_pattern_matches_its_name_alone() {
        let odd = r"a*b?[c]{d,e}\**";
        let exact = Pattern::exactly(odd).unwrap();
        assert!(exact.matches(odd) && !exact.matches(r"axb?[c]{d,e}\**"));
    }
}
