//! One back end's queries in one command buffer.

use ash::vk;
use stagelight_format::counters::BackEnd;
use stagelight_format::counters::readings::Gap;
use stagelight_format::timeline::MissingCause;

use super::Supply;
use crate::replay::{Count, Script};
use crate::storage::{Bank, Loan, Run};

/// The place in a command buffer that is being recorded.
pub struct Site<'a> {
    pub vk: &'a ash::Device,
    pub buffer: vk::CommandBuffer,
    pub script: &'a mut Script,
    /// `None` outside a render pass.
    pub views: Option<u32>,
    /// Why no query of ours may begin here, if so.
    pub obstacle: Option<MissingCause>,
}

pub struct Gauge {
    back_end: BackEnd,
    /// `None` if there is nothing to count, or no bank to count it with.
    loan: Option<Loan>,
    /// Why the rest of the buffer gets no query, if so.
    barred: Option<Gap>,
    /// The active query, and the place of its first word.
    active: Option<(Run, u32)>,
    /// Whether the script knows already that the current stage has a gap.
    has_gap: bool,
}

impl Gauge {
    pub fn new(back_end: BackEnd, bank: Supply) -> Self {
        Self {
            back_end,
            barred: bank.as_ref().and_then(|bank| bank.as_ref().err().copied()),
            loan: bank.and_then(Result::ok).map(Loan::new),
            active: None,
            has_gap: false,
        }
    }

    pub fn bank(&self) -> Option<&Bank> {
        self.loan.as_ref().map(|loan| &*loan.bank)
    }

    pub fn bar(&mut self, gap: Gap) {
        if self.loan.is_some() {
            self.barred.get_or_insert(gap);
        }
    }

    pub fn next_stage(&mut self) {
        self.has_gap = false;
    }

    /// Makes sure that the next command is counted, or else that its stage has a gap.
    pub fn open(&mut self, site: &mut Site) {
        if self.active.is_some() || self.has_gap {
            return;
        }
        let obstacle = site.obstacle.map(Gap::Untimed).or(self.barred);
        let found = match (obstacle, &mut self.loan) {
            (Some(gap), _) => Err(gap),
            (None, Some(loan)) => loan.allocate(site.views.unwrap_or(1)),
            (None, None) => return,
        };
        match found {
            Ok((run, first)) => {
                self.active = Some((run, first));
                let flags = vk::QueryControlFlags::empty();
                // SAFETY: the buffer is recording, nothing bars a query here, the meter ends it
                // before anything that it may not enclose, and every execution resets it first.
                unsafe {
                    site.vk
                        .cmd_begin_query(site.buffer, run.pool, run.first, flags)
                };
            }
            Err(gap) => self.miss(site, gap),
        }
    }

    /// Ends the active query, if any. Returns whether there was one.
    pub fn close(&mut self, site: &mut Site) -> bool {
        let Some((run, first)) = self.active.take() else {
            return false;
        };
        // SAFETY: the query is active, and began in this subpass or outside any pass.
        unsafe { site.vk.cmd_end_query(site.buffer, run.pool, run.first) };
        site.script.count(Count::Piece {
            back_end: self.back_end,
            first,
            views: run.count,
        });
        true
    }

    /// Leaves the current stage without this back end's values.
    pub fn miss(&mut self, site: &mut Site, gap: Gap) {
        let counts = self.loan.is_some() || self.barred.is_some();
        if counts && !std::mem::replace(&mut self.has_gap, true) {
            site.script.count(Count::Gap(self.back_end, gap));
        }
    }

    /// Ends the active query before a command that it may not enclose and that would count.
    pub fn give_way(&mut self, site: &mut Site, gap: Gap) {
        self.close(site);
        self.miss(site, gap);
    }

    pub fn take_loan(&mut self) -> Option<Loan> {
        self.loan.take()
    }
}
