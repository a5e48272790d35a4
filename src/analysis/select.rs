//! Choosing stages.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use stagelight_format::glob::Glob;

use super::{FrameTrack, KINDS, Process, Queue, Stage, StageName, Trace};

/// A glob with `*`, `?`, `[a-z]` and `{a,b}`. It also matches its own text, brackets and all.
#[derive(Clone, Debug)]
pub struct Pattern(Glob);

impl Pattern {
    /// Matches this name alone.
    pub fn exactly(name: &str) -> Result<Self, String> {
        let special = |c| "*?[]{}\\".contains(c);
        let escaped = name
            .chars()
            .flat_map(|c| special(c).then_some('\\').into_iter().chain([c]));
        escaped.collect::<String>().parse()
    }

    /// Whether the whole of `name` fits.
    pub fn matches(&self, name: &str) -> bool {
        self.0.matches(name)
    }

    /// As it was written.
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

/// Which stages to look at. What is left out lets everything through.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Filter {
    /// On the stage's name.
    pub name: Option<Pattern>,
    /// One of [`KINDS`].
    pub kind: Option<&'static str>,
    /// On the queue's name, such as `Compute*`.
    pub queue: Option<Pattern>,
    /// On the process's name or id.
    pub process: Option<Pattern>,
    /// On the name of a label that encloses the stage.
    pub within: Option<Pattern>,
    /// Stages that start earlier are left out. It counts from the trace's first stage.
    pub from: Option<u64>,
    /// Stages that start then or later are left out. It counts from the trace's first stage.
    pub to: Option<u64>,
}

impl Filter {
    /// Finds a kind by its name.
    pub fn parse_kind(text: &str) -> Result<&'static str, String> {
        let wanted = text.trim().to_lowercase().replace([' ', '-'], "_");
        let kind = KINDS.into_iter().find(|kind| *kind == wanted);
        kind.ok_or_else(|| format!("{text:?} is not a kind: the kinds are {}", KINDS.join(", ")))
    }

    /// The stages that pass, queue by queue.
    pub fn stages<'a>(&self, trace: &'a Trace) -> Vec<(&'a Queue, Stage)> {
        let (selection, mut stages) = (self.on(trace), Vec::new());
        for queue in selection.queues() {
            let mut passes = selection.sieve();
            stages.extend(
                queue
                    .stages()
                    .filter(|&it| passes(it))
                    .map(|it| (queue, it)),
            );
        }
        stages
    }

    /// Each track of frames whose process passes, with the indices of those that start in time.
    pub fn frames<'a>(&self, trace: &'a Trace) -> Vec<(&'a FrameTrack, Range<usize>)> {
        let tracks = (trace.frame_tracks().iter()).filter(|it| self.takes_process(&it.process));
        let tracks = tracks.map(|track| (track, track.within(&self.window(trace))));
        tracks.filter(|it| !it.1.is_empty()).collect()
    }

    pub(super) fn on<'a>(&self, trace: &'a Trace) -> Selection<'a, '_> {
        let fits =
            |pattern: &Option<Pattern>, name: &str| pattern.as_ref().map(|it| it.matches(name));
        let wanted = |it: &StageName| {
            fits(&self.name, &it.name) != Some(false)
                && self.kind.is_none_or(|kind| kind == it.kind)
        };
        // Other producers have no labels, and any of their stages may enclose others.
        let encloses = |it: &StageName| {
            matches!(it.kind, "label" | "other") && fits(&self.within, &it.name) == Some(true)
        };
        let window = self.window(trace);
        Selection {
            trace,
            filter: self,
            names: trace
                .names()
                .iter()
                .map(|it| (wanted(it), encloses(it)))
                .collect(),
            window: window.start.max(trace.span().start)..window.end,
        }
    }

    /// The time to look at. Without `from`, it takes in what came before the first stage.
    pub(super) fn window(&self, trace: &Trace) -> Range<u64> {
        let at = |offset| trace.span().start.saturating_add(offset);
        self.from.map_or(0, at)..self.to.map_or(u64::MAX, at)
    }

    fn takes(&self, queue: &Queue) -> bool {
        self.queue.as_ref().is_none_or(|it| it.matches(&queue.name))
            && self.fits_process(queue.process.as_deref(), queue.pid)
    }

    pub(super) fn takes_process(&self, process: &Process) -> bool {
        self.fits_process(process.name.as_deref(), Some(process.pid))
    }

    fn fits_process(&self, name: Option<&str>, pid: Option<i32>) -> bool {
        self.process.as_ref().is_none_or(|pattern| {
            name.is_some_and(|name| pattern.matches(name))
                || pid.is_some_and(|pid| pattern.matches(&pid.to_string()))
        })
    }
}

/// Such as `label "shadow*" within "frame"`.
impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.kind.unwrap_or("stage"))?;
        let everything = Some("*");
        for (word, pattern) in [
            ("", self.name.as_ref().map(Pattern::as_str).or(everything)),
            (" within", self.within.as_ref().map(Pattern::as_str)),
            (" on queue", self.queue.as_ref().map(Pattern::as_str)),
            (" in process", self.process.as_ref().map(Pattern::as_str)),
        ] {
            if let Some(pattern) = pattern {
                write!(f, "{word} \"{pattern}\"")?;
            }
        }
        Ok(())
    }
}

/// A filter made ready for one trace.
pub(super) struct Selection<'a, 'f> {
    trace: &'a Trace,
    filter: &'f Filter,
    /// For each name: whether it is wanted, and whether it is what wanted stages must be within.
    names: Vec<(bool, bool)>,
    pub window: Range<u64>,
}

impl<'a> Selection<'a, '_> {
    pub fn queues(&self) -> impl Iterator<Item = &'a Queue> {
        self.trace
            .queues()
            .iter()
            .filter(|queue| self.filter.takes(queue))
    }

    /// A test for one queue's stages, to be given each of them in order.
    pub fn sieve(&self) -> impl FnMut(Stage) -> bool {
        let mut enclosed_until = self.filter.within.is_none().then_some(u64::MAX);
        move |stage| {
            let (wanted, encloses) = self.names[stage.name as usize];
            let passes = wanted
                && enclosed_until >= Some(stage.end())
                && self.window.contains(&stage.start());
            if encloses {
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
