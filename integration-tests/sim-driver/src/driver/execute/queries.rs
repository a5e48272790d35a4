//! Query commands as they execute, which is when a query's state is known.

use std::sync::atomic::Ordering::Relaxed;

use ash::vk::{self, Handle, QueryResultFlags as Flags};

use super::Execution;
use crate::driver::command::{Effect, Place, QueryId, Recording, ResultCopy, Step};
use crate::driver::memory::Bytes;
use crate::driver::performance::is_lock_held;
use crate::driver::query::{Phase, Query, QueryPool, Use};
use crate::record::Timestamp;
use crate::{CounterScope, cost};

impl Execution<'_> {
    /// Marks queries as used for the whole batch: queues can only be ordered between batches.
    fn claim(&mut self, id: QueryId, count: u32, writes: bool, call: &str) -> Option<&mut [Query]> {
        let pool = self.objects.find::<QueryPool>(id.pool)?;
        let queries = pool.range(id.index, count, call)?;
        let this = Use {
            queue_slot: self.queue.slot,
            until: self.plan.end,
            writes,
        };
        let mut clash = false;
        for Query { last_use: last, .. } in queries.iter_mut() {
            let overlaps = last.until > self.plan.start;
            let same_queue = last.queue_slot == this.queue_slot;
            clash |= overlaps && !same_queue && (writes || last.writes);
            *last = Use {
                writes: writes || (overlaps && last.writes),
                ..this
            };
        }
        require!(!clash, "{call}: {id} is in use on two queues at once");
        Some(queries)
    }

    /// A query takes one slot for each view of the current subpass.
    fn claim_views(&mut self, id: QueryId, call: &str) -> Option<&mut [Query]> {
        let views = self.view_masks.last().map_or(0, |mask| mask.count_ones());
        self.claim(id, views.max(1), true, call)
    }

    fn check_kind(&mut self, id: QueryId, timestamp: bool, call: &str) -> Option<()> {
        let kind = self.objects.find::<QueryPool>(id.pool)?.kind;
        let suits = (kind == vk::QueryType::TIMESTAMP) == timestamp;
        require!(suits, "{call}: {id} is of type {kind:?}");
        suits.then_some(())
    }

    pub fn write_timestamp(&mut self, id: QueryId, call: &str) -> Option<Timestamp> {
        self.check_kind(id, true, call)?;
        if self.gpu.faults.drops_timestamps {
            return None;
        }
        let family = self.queue.device.gpu.card.families[self.queue.family as usize];
        let value = self.gpu.take_timestamp(self.now) & family.timestamp_mask();
        let queries = self.claim_views(id, call)?;
        check_reset(queries, id, call);
        for query in queries.iter_mut() {
            (query.phase, query.value) = (Phase::Available, 0);
        }
        queries[0].value = value;
        Some(Timestamp {
            pool: id.pool.as_raw(),
            query: id.index,
            value,
        })
    }

    pub fn reset_queries(&mut self, first: QueryId, count: u32, call: &str) -> Option<()> {
        let queries = self.claim(first, count, true, call)?;
        require!(
            queries.iter().all(|query| query.phase != Phase::Active),
            "{call}: one of {count} queries from {first} is active"
        );
        queries.iter_mut().for_each(Query::reset);
        Some(())
    }

    /// The size of a draw or dispatch follows from its cost.
    pub fn count_work(&mut self, call: &str, ticks: u64) {
        if call.starts_with("vkCmdDraw") {
            self.work[0] += ticks / cost::draw(1);
        } else if call.starts_with("vkCmdDispatch") {
            self.work[1] += ticks / cost::dispatch(1);
        }
    }

    pub fn begin_query(&mut self, id: QueryId, call: &str) -> Option<()> {
        self.check_kind(id, false, call)?;
        let (now, work) = (self.now, self.work);
        let queries = self.claim_views(id, call)?;
        check_reset(queries, id, call);
        for query in queries {
            (query.phase, query.value, query.work) = (Phase::Active, now, work);
        }
        Some(())
    }

    pub fn end_query(&mut self, id: QueryId, call: &str) -> Option<()> {
        let counters = &self.objects.find::<QueryPool>(id.pool)?.counters;
        let (pass, passes) = match counters {
            Some(counters) => (self.counter_pass, counters.passes),
            None => (0, 1),
        };
        require!(pass < passes, "{call}: {id} has no counter pass {pass}");
        let (now, work) = (self.now, self.work);
        for (view, query) in self.claim_views(id, call)?.iter_mut().enumerate() {
            require!(query.phase == Phase::Active, "{call}: {id} is not active");
            query.value = if view == 0 {
                now.wrapping_sub(query.value)
            } else {
                0
            };
            query.work = [0, 1].map(|at| work[at].wrapping_sub(query.work[at]));
            query.passes_run |= 1u32.unbounded_shl(pass);
            query.phase = match query.passes_run.count_ones() >= passes {
                true => Phase::Available,
                false => Phase::Reset,
            };
        }
        Some(())
    }

    /// The further rules for beginning or ending a performance query.
    pub fn check_counters(
        &self,
        id: QueryId,
        place: Place,
        step: &Step,
        recording: &Recording,
        primary: &Recording,
    ) {
        let pool = self.objects.peek::<QueryPool>(id.pool.as_raw());
        let Some(counters) = pool.and_then(|pool| pool.counters.as_ref()) else {
            return;
        };
        let call = step.rules.name;
        let begins = matches!(step.effect, Effect::BeginQuery(..));
        let (edge, number) = match begins {
            true => ("first", 1),
            false => ("last", recording.command_count),
        };
        require!(
            place.number == number || !counters.has_scope(CounterScope::CommandBuffer),
            "{call}: {id} has a counter of command buffer scope, but this is not the {edge} command"
        );
        require!(
            !place.in_render_pass || !counters.has_scope(CounterScope::RenderPass),
            "{call}: {id} has a counter of render pass scope, but this is inside a render pass"
        );
        if !begins {
            return;
        }
        require!(
            counters.family == self.queue.family,
            "{call}: {id} was made for family {}",
            counters.family
        );
        let epoch = self.queue.device.profiling_epoch.load(Relaxed);
        require!(
            is_lock_held(epoch) && epoch == recording.profiling_epoch,
            "{call}: the profiling lock was not held from before recording until completion"
        );
        let mut resets = false;
        primary.visit(&mut |recording| resets |= recording.resets(id));
        require!(!resets, "{call}: {id} is reset in the same command buffer");
    }

    pub fn copy_results(&mut self, copy: &ResultCopy, call: &str) -> Option<()> {
        let &ResultCopy {
            first,
            count,
            stride,
            flags,
            ..
        } = copy;
        let queries = self.claim(first, count, false, call)?;
        let find = |test: fn(Phase) -> bool| {
            let offset = queries.iter().position(|query| test(query.phase))?;
            Some(first.offset(offset))
        };
        if let Some(id) = find(|phase| phase != Phase::Available) {
            if flags.contains(Flags::WAIT) {
                violation!("{call}: waits for {id}, which is never available: a real GPU hangs");
            } else if let Some(id) = find(|phase| phase == Phase::Uninitialised) {
                violation!("{call}: {id} was never reset");
            } else if !flags.intersects(Flags::WITH_AVAILABILITY | Flags::PARTIAL) {
                violation!("{call}: {id} is not available, and the copy cannot say so");
            }
        }

        let pool = self.objects.peek::<QueryPool>(first.pool.as_raw())?;
        require!(
            pool.counters.is_none() || self.queue.device.gpu.card.copies_counters,
            "{call}: the card cannot copy performance queries"
        );
        let alignment = if flags.contains(Flags::TYPE_64) { 8 } else { 4 };
        require!(
            copy.offset.is_multiple_of(alignment),
            "{call}: the offset is not a multiple of {alignment}"
        );
        let range = (copy.offset, pool.results_size(count, stride, flags, call));
        let usage = vk::BufferUsageFlags::TRANSFER_DST;
        Bytes::of(self.objects, copy.to, range, usage, call)?
            .with(|to| pool.write_results(first.index, count, stride, flags, to));
        Some(())
    }
}

fn check_reset(queries: &[Query], first: QueryId, call: &str) {
    if let Some(offset) = queries.iter().position(|it| it.phase != Phase::Reset) {
        violation!("{call}: {} is not reset", first.offset(offset));
    }
}
