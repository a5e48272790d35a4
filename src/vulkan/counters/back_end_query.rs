//! One back end's queries in one command buffer.

use std::sync::Arc;

use ash::vk;
use stagelight_format::counters::BackEnd;
use stagelight_format::counters::readings::Gap;
use stagelight_format::timeline::MissingCause;

use crate::replay::{CounterEntry, Script};
use crate::storage::{CounterPools, CounterSlots, QueryRange};

/// Where a back end's queries come from, or why there are none. `None` if it has nothing to count.
pub type PoolsOrGap = Option<Result<Arc<CounterPools>, Gap>>;

/// The place in a command buffer that is being recorded.
pub struct QuerySite<'a> {
    pub vk: &'a ash::Device,
    pub buffer: vk::CommandBuffer,
    pub script: &'a mut Script,
    /// `None` outside a render pass.
    pub views: Option<u32>,
    /// Why no query of ours may begin here, if so.
    pub obstacle: Option<MissingCause>,
}

pub struct BackEndQuery {
    back_end: BackEnd,
    /// `None` if there is nothing to count, or no bank to count it with.
    slots: Option<CounterSlots>,
    /// Why the rest of the buffer gets no query, if so.
    forbidden_by: Option<Gap>,
    /// The active query, and the place of its first word.
    active: Option<(QueryRange, u32)>,
    /// Whether the script knows already that the current stage has a gap.
    has_gap: bool,
}

impl BackEndQuery {
    pub fn new(back_end: BackEnd, pools: PoolsOrGap) -> Self {
        Self {
            back_end,
            forbidden_by: pools
                .as_ref()
                .and_then(|pools| pools.as_ref().err().copied()),
            slots: pools.and_then(Result::ok).map(CounterSlots::new),
            active: None,
            has_gap: false,
        }
    }

    pub fn pools(&self) -> Option<&CounterPools> {
        self.slots.as_ref().map(|slots| &*slots.pools)
    }

    pub fn forbid(&mut self, gap: Gap) {
        if self.slots.is_some() {
            self.forbidden_by.get_or_insert(gap);
        }
    }

    pub fn next_stage(&mut self) {
        self.has_gap = false;
    }

    /// Makes sure that the next command is counted, or else that its stage has a gap.
    pub fn open(&mut self, site: &mut QuerySite) {
        if self.active.is_some() || self.has_gap {
            return;
        }
        let obstacle = site.obstacle.map(Gap::Untimed).or(self.forbidden_by);
        let found = match (obstacle, &mut self.slots) {
            (Some(gap), _) => Err(gap),
            (None, Some(slots)) => slots.allocate(site.views.unwrap_or(1)),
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
    pub fn close(&mut self, site: &mut QuerySite) -> bool {
        let Some((run, first)) = self.active.take() else {
            return false;
        };
        // SAFETY: the query is active, and began in this subpass or outside any pass.
        unsafe { site.vk.cmd_end_query(site.buffer, run.pool, run.first) };
        site.script.count(CounterEntry::Piece {
            back_end: self.back_end,
            first,
            views: run.count,
        });
        true
    }

    /// Leaves the current stage without this back end's values.
    pub fn miss(&mut self, site: &mut QuerySite, gap: Gap) {
        let counts = self.slots.is_some() || self.forbidden_by.is_some();
        if counts && !std::mem::replace(&mut self.has_gap, true) {
            site.script.count(CounterEntry::Gap(self.back_end, gap));
        }
    }

    /// Ends the active query before a command that it may not enclose and that would count.
    pub fn end_with_gap(&mut self, site: &mut QuerySite, gap: Gap) {
        self.close(site);
        self.miss(site, gap);
    }

    pub fn take_slots(&mut self) -> Option<CounterSlots> {
        self.slots.take()
    }
}
