//! Gives each moment of a queue to the stage that began last among those that are running.

use std::ops::Range;

/// Walks forward through time, and keeps a stack of the running stages. The caller knows a stage by
/// a value of `T`.
#[derive(Default)]
pub struct Sweep<T> {
    /// Each running stage is kept with the time at which it ends.
    open: Vec<(u64, T)>,
    now: u64,
}

impl<T: Copy> Sweep<T> {
    /// Calls `credit` for all time before `to` during which a stage runs, with the innermost stage.
    #[inline]
    pub fn advance(&mut self, to: u64, mut credit: impl FnMut(Range<u64>, T)) {
        while let Some(&(end, stage)) = self.open.last() {
            let until = end.min(to).max(self.now);
            credit(self.now..until, stage);
            self.now = until;
            if end > to {
                break;
            }
            self.open.pop();
        }
        self.now = to;
    }

    /// Adds a stage that starts at the time that was last advanced to.
    #[inline]
    pub fn open(&mut self, end: u64, stage: T) {
        self.open.push((end, stage));
    }

    pub fn innermost(&self) -> Option<T> {
        self.open.last().map(|&(_, stage)| stage)
    }
}
