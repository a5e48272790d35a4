//! The stages of one command buffer, and which timestamp bounds each.
//!
//! A buffer's *position* moves with each command that does GPU work or waits for it. All marks
//! taken at one position share one timestamp. The first is lazy: a buffer that resumes a render
//! pass may hold no timestamp before it does so, and only its first command tells.
//!
//! Methods that may need a timestamp take `write`, which records one and returns its mark.

use stagelight_format::counters::BackEnd;
use stagelight_format::limits;
use stagelight_format::timeline::{Kind, Level, MissingCause, StageCounts, TextStore};

use super::entry::{Entry, Secondary, Uninstrumented};
use super::{CounterEntry, LabelBalance, Mark, Subject};

/// Describes the queries for counters that a buffer holds.
#[derive(Clone, Copy, Debug)]
pub struct CounterLayout {
    /// This is the layout of the collection that the queries are for.
    pub layout: u64,
    pub disturbs_timing: bool,
    /// This is where each back end's words begin among the buffer's values.
    pub firsts: [u32; BackEnd::QUERIES.len()],
}

#[derive(Debug, Default)]
pub struct Script {
    pub(super) entries: Vec<Entry>,
    pub text: TextStore,
    pub(super) start: Mark,
    pub(super) end: Mark,
    /// The mark of the current position, unless it has moved since.
    here: Option<Mark>,
    draws: u32,
    /// Draws that are yet to be added to `draws` and `omitted`.
    hidden_draws: u64,
    /// The two counts of draws added up to this when their pipeline was last listed.
    listed_draws: u64,
    /// The open pass has listed these pipelines lately. Each has its place by its hash.
    listed: [u64; 16],
    /// This covers the commands since the last entry.
    unseen: Uninstrumented,
    /// This covers the whole buffer, for when its entries are lost.
    pub(super) labels: LabelBalance,
    /// Stages too fine for the level that it was recorded at. A later session may want them.
    pub(super) omitted: StageCounts,
    /// The stages that end in this buffer and its secondaries.
    stage_counts: StageCounts,
    /// The stages that begin in them.
    pub(super) openings: u64,
    pub(super) overflowed: bool,
    pub(super) timestamps_requested: u64,
    pub counted: Option<CounterLayout>,
}

impl Script {
    /// Starts a recording, and keeps the memory of the last.
    pub fn restart(&mut self) {
        self.entries.clear();
        self.text.clear();
        *self = Self {
            entries: std::mem::take(&mut self.entries),
            text: std::mem::take(&mut self.text),
            here: Some(Mark::Start),
            ..Self::default()
        };
    }

    /// Gives a buffer that has just begun no timestamps for its own slice.
    pub fn leave_unbounded(&mut self) {
        self.here = None;
        self.start = Mark::Missing(MissingCause::BeforeSession);
        self.end = self.start;
    }

    pub fn stage_counts(&self) -> StageCounts {
        self.stage_counts
    }

    #[inline]
    pub fn overflowed(&self) -> bool {
        self.overflowed
    }

    /// Whether no command has moved the position or resumed a pass.
    #[inline]
    pub fn is_at_start(&self) -> bool {
        matches!(self.here, Some(Mark::Start))
    }

    /// Whether the position has moved since the last mark.
    #[inline]
    pub fn has_moved(&self) -> bool {
        self.here.is_none()
    }

    /// Whether the buffer's own timestamps bound it.
    pub fn times_itself(&self) -> bool {
        let bounds = (self.start, self.end);
        !self.overflowed && matches!(bounds, (Mark::Timestamp(_), Mark::Timestamp(_)))
    }

    /// Writes the lazy first timestamp, if it is still due.
    #[inline]
    pub fn write_first_timestamp(&mut self, write: impl FnOnce() -> Mark) {
        if self.is_at_start() {
            self.here = None;
            self.start = self.ensure_mark(write);
        }
    }

    /// Makes sure that the current position has a mark.
    #[inline(always)]
    pub fn ensure_mark(&mut self, write: impl FnOnce() -> Mark) -> Mark {
        if let Some(mark) = self.here {
            return mark;
        }
        let mark = write();
        self.here = matches!(mark, Mark::Timestamp(_)).then_some(mark);
        mark
    }

    /// Returns the current position, as the bound of a stage.
    #[inline(always)]
    pub fn mark(&mut self, write: impl FnOnce() -> Mark) -> Mark {
        self.timestamps_requested += 1;
        self.ensure_mark(write)
    }

    /// [`Self::mark`] and [`Self::advance`] in one, if the position has a timestamp already.
    #[inline(always)]
    pub fn take_mark_and_advance(&mut self) -> Option<Mark> {
        let mark = self
            .here
            .take_if(|mark| matches!(mark, Mark::Timestamp(_)))?;
        self.timestamps_requested += 1;
        Some(mark)
    }

    /// Call this before a command that moves the position.
    #[inline]
    pub fn advance(&mut self, write: impl FnOnce() -> Mark) {
        self.write_first_timestamp(write);
        self.here = None;
    }

    #[inline]
    pub fn count_draws(&mut self, draws: u32) {
        self.draws = self.draws.saturating_add(draws);
    }

    /// Tells whether there has been a draw since the last call.
    #[inline]
    pub fn take_has_drawn(&mut self) -> bool {
        let draws = u64::from(self.draws) + self.hidden_draws;
        std::mem::replace(&mut self.listed_draws, draws) != draws
    }

    /// Notes that the open pass has drawn with a pipeline. Playback removes the repeats that remain.
    #[inline]
    pub fn list_pipeline(&mut self, hash: u64) {
        let slot = &mut self.listed[hash as usize % self.listed.len()];
        if hash != 0 && std::mem::replace(slot, hash) != hash {
            self.push(Entry::DrewWith(hash));
        }
    }

    #[inline]
    pub fn omit(&mut self, kind: Kind) {
        self.omitted.count(kind.level());
    }

    /// Counts work that is too fine for the level.
    #[inline(always)]
    pub fn hide(&mut self, kind: Kind) {
        match kind {
            Kind::Draw => self.hidden_draws += 1,
            _ => self.omit(kind),
        }
    }

    /// Follows commands that get no entry, because their buffer is not instrumented.
    #[inline]
    pub fn skip_uninstrumented(&mut self, labels: LabelBalance, resumes: bool) {
        self.unseen.labels.then(labels);
        self.unseen.resumes |= resumes;
    }

    #[inline(always)]
    pub fn work(&mut self, subject: Subject, bounds: [Mark; 2]) {
        self.stage_counts.count(subject.kind.level());
        self.push(Entry::Work(subject, bounds));
    }

    pub fn count(&mut self, count: CounterEntry) {
        self.push(Entry::Counter(count));
    }

    /// For what need not be said twice in a row.
    pub fn count_once(&mut self, count: CounterEntry) {
        if !matches!(self.entries.last(), Some(Entry::Counter(last)) if *last == count) {
            self.count(count);
        }
    }

    pub fn open_label(&mut self, name: &str, at: Mark) {
        let name = self.text.add(name);
        self.push(Entry::OpenLabel(name, at));
    }

    pub fn close_label(&mut self, at: Mark) {
        self.stage_counts.count(Level::Pass);
        self.push(Entry::CloseLabel(at));
    }

    pub fn insert_label(&mut self, name: &str, at: Mark) {
        let name = self.text.add(name);
        self.push(Entry::InsertLabel(name, at));
    }

    pub fn open_pass(&mut self, subject: Subject, handle: u64, at: Mark) {
        self.push(Entry::OpenPass {
            subject,
            handle,
            at,
        });
    }

    pub fn close_pass(&mut self, at: Mark) {
        self.stage_counts.count(Level::Pass);
        self.flush_draws();
        self.push(Entry::ClosePass(at));
    }

    /// Adds an executed secondary buffer. `child` has its index among this buffer's children,
    /// its script, and the mark under which its first timestamp appears among this buffer's.
    pub fn secondary(
        &mut self,
        kind: Kind,
        name: Option<&str>,
        handle: u64,
        child: Option<(u32, &Self, Mark)>,
        outside: Option<[Mark; 2]>,
    ) {
        self.stage_counts.count(kind.level());
        if let Some((_, script, _)) = child {
            self.stage_counts += script.stage_counts;
            self.openings += script.openings;
        }
        // The secondary may end the pass that the draws so far belong to.
        self.flush_draws();
        self.flush_unseen();
        let secondary = Secondary {
            kind,
            name: name.map(|name| self.text.add(name)),
            handle,
            child: child.map(|(index, _, first)| (index, first)),
            outside,
        };
        self.push(Entry::Secondary(secondary));
    }

    /// Ends the recording. A buffer that is still at its start gets no timestamp, because it may
    /// yet be submitted between a suspended pass and its resumption.
    pub fn finish(&mut self, write: impl FnOnce() -> Mark) {
        self.flush_draws();
        if self.end == Mark::Start {
            self.end = self.ensure_mark(write);
        }
    }

    /// Ends the script, also that of a buffer that is not instrumented. `labels` covers all of it.
    pub fn seal(&mut self, labels: LabelBalance) {
        self.flush_unseen();
        self.labels = labels;
    }

    fn flush_unseen(&mut self) {
        if self.unseen != Uninstrumented::default() {
            let unseen = std::mem::take(&mut self.unseen);
            self.push(Entry::Uninstrumented(unseen));
        }
    }

    fn flush_draws(&mut self) {
        (self.listed_draws, self.listed) = Default::default();
        let hidden = std::mem::take(&mut self.hidden_draws);
        self.omitted.count_many(Level::Draw, hidden);
        self.count_draws(hidden.try_into().unwrap_or(u32::MAX));
        if self.draws > 0 {
            let draws = std::mem::take(&mut self.draws);
            self.push(Entry::Draws(draws));
        }
    }

    #[inline(always)]
    fn push(&mut self, entry: Entry) {
        self.openings += u64::from(matches!(
            entry,
            Entry::Work(..) | Entry::OpenLabel(..) | Entry::OpenPass { .. } | Entry::Secondary(_)
        ));
        // A label or a pass takes two entries, and a pass's draws a third. Counters add three.
        if self.overflowed || self.entries.len() >= 6 * limits::STAGES_PER_BUFFER {
            self.overflow();
        } else {
            self.entries.push(entry);
            self.overflowed = self.stage_counts.total() > limits::STAGES_PER_BUFFER as u64;
        }
    }

    /// From here on only the census grows.
    #[cold]
    fn overflow(&mut self) {
        self.overflowed = true;
        self.entries = Vec::new();
        self.text.clear();
    }
}
