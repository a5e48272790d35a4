//! The count of every stage that ran and has no slice, by cause.

use std::ops::AddAssign;

use super::{Level, MissingCause};

/// Counts stages by level, so that each session can count only those that it would show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StageCounts([u64; Level::ALL.len()]);

impl StageCounts {
    pub fn one(level: Level) -> Self {
        let mut counts = Self::default();
        counts.count(level);
        counts
    }

    #[inline]
    pub fn count(&mut self, level: Level) {
        self.count_many(level, 1);
    }

    #[inline]
    pub fn count_many(&mut self, level: Level, stages: u64) {
        self.0[level as usize] += stages;
    }

    pub fn shown_at(&self, level: Level) -> u64 {
        self.0[..=level as usize].iter().sum()
    }

    #[inline]
    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }
}

impl AddAssign for StageCounts {
    fn add_assign(&mut self, other: Self) {
        for (ours, theirs) in self.0.iter_mut().zip(other.0) {
            *ours += theirs;
        }
    }
}

/// Counts the stages of some work that got no slice, and the timestamps that the work took.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub missing: Vec<(MissingCause, StageCounts)>,
    pub timestamps_requested: u64,
    pub timestamps_written: u64,
}

impl Tally {
    pub fn of(cause: MissingCause, stages: StageCounts) -> Self {
        let mut tally = Self::default();
        tally.miss(cause, stages);
        tally
    }

    pub fn miss(&mut self, cause: MissingCause, stages: StageCounts) {
        match self.missing.iter_mut().find(|(known, _)| *known == cause) {
            Some((_, counts)) => *counts += stages,
            None if stages.total() > 0 => self.missing.push((cause, stages)),
            None => {}
        }
    }

    pub fn miss_one(&mut self, cause: MissingCause, level: Level) {
        self.miss(cause, StageCounts::one(level));
    }

    pub fn add(&mut self, other: &Self) {
        for &(cause, stages) in &other.missing {
            self.miss(cause, stages);
        }
        self.timestamps_requested += other.timestamps_requested;
        self.timestamps_written += other.timestamps_written;
    }
}
