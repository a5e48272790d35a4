//! The state of one command buffer, and the rules for where a timestamp may go.

use std::sync::Arc;

use ash::vk::{self, CommandBufferUsageFlags as Usage, Handle};
use stagelight_driver::{Reset, chain};
use stagelight_format::timeline::{Kind, Level, MissingCause};
use stagelight_runtime::host::panic::test_site;
use stagelight_runtime::producer::Demand;

use super::bindings::{Bindings, Graphics};
use super::context::RecordingContext;
use super::pool::Pool;
use super::recording::{BufferSummary, Recording};
use super::reset_buffer::ResetBuffer;
use super::scope::Scope;
use super::timestamp_writer::TimestampWriter;
use crate::counters::{CounterQueries, QuerySite};
use crate::dispatch::Dispatch;
use crate::objects::{Key, Object, Program, Properties, RenderPass, key};
use crate::replay::{Mark, Script};
use crate::storage::{Queries, Slots};

pub struct CommandBufferState {
    /// `None` while the buffer is not instrumented.
    pub level: Option<Level>,
    pub details: bool,
    /// The context has this too, but here a hook reaches it with one load less.
    pub dispatch: Arc<Dispatch>,
    pub context: Arc<RecordingContext>,
    pub summary: BufferSummary,
    pub scope: Scope,
    /// The open render pass object, and the subpass.
    pub subpass: Option<(Arc<RenderPass>, u32)>,
    /// Whether the open dynamic pass is to be suspended.
    pub will_suspend: bool,
    pub bound: Bindings,
    pub(super) handle: vk::CommandBuffer,
    pub(super) pool: Arc<Pool>,
    pub(super) buffer_level: vk::CommandBufferLevel,
    pub(super) draft: Recording,
    pub(super) reset_buffer: ResetBuffer,
    /// Whether it may run again with no room before it for a command of ours, so that values
    /// which it sets aside would be overwritten.
    pub(super) overlaps: bool,
    /// Why the rest of the buffer gets no timestamp, if so.
    stopped_by: Option<MissingCause>,
    /// Present if a session wanted counters when the buffer was begun.
    counters: Option<Box<CounterQueries>>,
    /// Tells the recording from all others of its pool.
    serial: u64,
    /// The empty shell that `draft` moves into at the end.
    spare_recording: Option<Arc<Recording>>,
}

impl CommandBufferState {
    pub(super) fn new(
        handle: vk::CommandBuffer,
        context: Arc<RecordingContext>,
        pool: Arc<Pool>,
        buffer_level: vk::CommandBufferLevel,
    ) -> Self {
        Self {
            level: None,
            details: false,
            summary: BufferSummary::default(),
            scope: Scope::default(),
            subpass: None,
            will_suspend: false,
            bound: Default::default(),
            handle,
            draft: empty_recording(&context, &pool),
            reset_buffer: ResetBuffer::default(),
            dispatch: context.dispatch.clone(),
            context,
            pool,
            buffer_level,
            overlaps: false,
            stopped_by: None,
            counters: None,
            serial: 0,
            spare_recording: None,
        }
    }

    fn is_secondary(&self) -> bool {
        self.buffer_level == vk::CommandBufferLevel::SECONDARY
    }

    /// Prepares the queries for counters. This comes before the driver begins the buffer, because
    /// the profiling lock must be held by then.
    ///
    /// # Safety
    /// The device is live.
    pub unsafe fn prepare_counters(
        &self,
        usage: Usage,
        demand: Demand,
    ) -> Option<Box<CounterQueries>> {
        let counters = &self.context.counters;
        let family = self.pool.family.index;
        // SAFETY: the caller keeps the device alive.
        unsafe {
            CounterQueries::new(
                counters,
                family,
                demand.instrument,
                usage,
                self.buffer_level,
            )
        }
    }

    pub fn drop_counter_queries(&mut self) {
        self.counters = None;
    }

    /// Starts a recording, once the driver has begun the buffer.
    ///
    /// # Safety
    /// `info` is that of a valid `vkBeginCommandBuffer` on this buffer, which is under way.
    pub unsafe fn begin(
        &mut self,
        info: &vk::CommandBufferBeginInfo,
        demand: Demand,
        counters: Option<Box<CounterQueries>>,
    ) {
        self.counters = counters;
        if !self
            .counters
            .as_ref()
            .is_some_and(|counters| counters.uses_hardware())
        {
            // SAFETY: the device is live during a call on one of its buffers.
            unsafe { self.context.counters.profiling_lock.release_if_unused() };
        }
        self.restart(info.flags, demand);
        if self.level.is_none() {
            return;
        }
        let mut inherits_statistics = false;
        if self.is_secondary()
            // SAFETY: a secondary's inheritance info must be valid. A primary's is ignored, and may
            // dangle.
            && let Some(inherited) = unsafe { info.p_inheritance_info.as_ref() }
        {
            if info.flags.contains(Usage::RENDER_PASS_CONTINUE) {
                // SAFETY: the inheritance info is valid, and the buffer continues a render pass.
                self.scope = unsafe { self.inherited_scope(inherited) };
            }
            inherits_statistics = !inherited.pipeline_statistics.is_empty();
        }
        self.with_counters(|counters, site| counters.begin(site, inherits_statistics));
    }

    /// # Safety
    /// `info` is valid, and belongs to a secondary that continues a render pass.
    unsafe fn inherited_scope(&mut self, info: &vk::CommandBufferInheritanceInfo) -> Scope {
        if !info.render_pass.is_null() {
            let pass = self.render_pass(info.render_pass);
            return Scope::of_subpass(pass.as_deref(), info.subpass, vk::SubpassContents::INLINE);
        }
        // SAFETY: a valid info has a valid chain.
        let rendering =
            unsafe { chain::find::<vk::CommandBufferInheritanceRenderingInfo>(info.p_next) };
        Scope {
            view_mask: Some(rendering.map_or(0, |rendering| rendering.view_mask)),
            forbidden_by: None,
        }
    }

    fn restart(&mut self, usage: Usage, demand: Demand) {
        self.level = demand.instrument;
        self.details = demand.details;
        self.reclaim();
        self.summary.instrumented = self.level.is_some();
        let in_pass = self.is_secondary() && usage.contains(Usage::RENDER_PASS_CONTINUE);
        self.summary.continues_pass = in_pass;
        self.summary.repeats = usage.contains(Usage::SIMULTANEOUS_USE) && !in_pass;
        self.will_suspend = false;
        self.overlaps = false;
        let Some(level) = self.level else {
            return;
        };
        self.scope = Scope::default();
        self.subpass = None;
        self.bound = Default::default();
        self.stopped_by = self.obstacle(usage, in_pass);
        if in_pass && level < Kind::SecondaryInPass.level() {
            self.draft.script.leave_unbounded();
        }
        if self.stopped_by.is_none()
            && self.needs_reset_buffer()
            // SAFETY: beginning a buffer gives this thread its pool.
            && unsafe { self.reset_buffer.reserve(&self.dispatch, self.pool.handle) }.is_err()
        {
            self.stopped_by = Some(MissingCause::OutOfMemory);
        }
    }

    /// Whether the queue has to reset the buffer's queries. The host may do so only while no
    /// execution is pending.
    fn needs_reset_buffer(&self) -> bool {
        let family = &self.pool.family;
        !self.is_secondary()
            && family.resets_queries
            && (family.reset != Reset::OnHost || self.summary.repeats)
    }

    /// Returns the reason if a buffer that is used like this can hold no timestamps.
    fn obstacle(&self, usage: Usage, in_pass: bool) -> Option<MissingCause> {
        let family = &self.pool.family;
        // Two executions share the slots, so we must be able to get between them.
        let unorderable = in_pass
            || family.queues > 1
            || !family.copies_results
            || (self.context.features.has_unknown_extension && !self.is_secondary());
        let once = usage.contains(Usage::ONE_TIME_SUBMIT);
        let obstacles = [
            family.untimed,
            self.pool.protected.then_some(MissingCause::Protected),
            self.context.outside_only(self.buffer_level),
            (usage.contains(Usage::SIMULTANEOUS_USE) && unorderable)
                .then_some(MissingCause::SimultaneousUse),
            (family.reset == Reset::OnOtherQueue && !once).then_some(MissingCause::NoQueryReset),
        ];
        obstacles.into_iter().flatten().next()
    }

    /// Lets go of the last recording, and takes the memory of one that is no longer in flight.
    fn reclaim(&mut self) {
        let instrumenting = self.level.is_some();
        // SAFETY: beginning a buffer gives this thread its pool.
        let pool = unsafe { self.pool.state() };
        let last = std::mem::take(&mut self.summary).recording;
        if instrumenting {
            self.serial = pool.objects.next_recording();
            self.spare_recording = pool.trade(self.buffer_level, last);
            if let Some(spare_recording) = self.spare_recording.as_mut().and_then(Arc::get_mut) {
                std::mem::swap(spare_recording, &mut self.draft);
            }
        } else {
            pool.forget_retired();
        }
        self.draft.clear(if instrumenting {
            Slots::Keep
        } else {
            Slots::Release
        });
    }

    pub fn end(&mut self) {
        if self.level.is_some() {
            test_site("record");
            self.list_pipeline_of_draws();
            self.timed(|script, writer| script.finish(|| writer.write()));
        }
    }

    /// Apart from `end`, because timestamps in the buffer need their resets even after a panic.
    /// It fails if the driver has no memory for those resets, and the buffer must then not run.
    pub fn publish(&mut self) -> Result<(), vk::Result> {
        self.with_counters(CounterQueries::end);
        if let Some(counters) = &mut self.counters {
            self.draft.script.counted = Some(counters.hand_over(&mut self.draft.queries));
        }
        if self.level.take().is_none() && self.draft.children.is_empty() {
            return Ok(());
        }
        self.draft.script.seal(self.summary.labels);
        let queries = &self.draft.queries;
        self.draft.needs_gpu_copy |=
            self.summary.repeats && self.pool.family.copies_results && queries.values > 0;
        if !queries.resets.is_empty() && self.needs_reset_buffer() {
            // SAFETY: ending a buffer gives this thread its pool.
            unsafe { self.reset_buffer.reserve(&self.dispatch, self.pool.handle) }?;
            // SAFETY: the buffer has been reserved, and its family can reset queries.
            let recorded = unsafe { self.reset_buffer.record(&self.dispatch.vk, &queries.resets) };
            self.summary.reset_buffer = Some(recorded?);
        }
        let mut spare_recording = self
            .spare_recording
            .take()
            .filter(|recording| Arc::strong_count(recording) == 1);
        let spare_recording = spare_recording
            .get_or_insert_with(|| empty_recording(&self.context, &self.pool).into());
        if let Some(recording) = Arc::get_mut(spare_recording) {
            std::mem::swap(recording, &mut self.draft);
            self.summary.recording = Some(spare_recording.clone());
        }
        Ok(())
    }

    /// Gives `step` the script, and a way to write a timestamp here.
    #[inline(always)]
    pub fn timed<T>(&mut self, step: impl FnOnce(&mut Script, &mut TimestampWriter) -> T) -> T {
        let Recording {
            script, queries, ..
        } = &mut self.draft;
        let mut writer = TimestampWriter {
            context: &self.context,
            buffer: self.handle,
            family: &self.pool.family,
            queries,
            scope: &self.scope,
            stopped_by: &mut self.stopped_by,
            too_long: script.overflowed(),
        };
        step(script, &mut writer)
    }

    /// Deals with work that gets neither a slice nor a timestamp, if this is such. Nearly every
    /// draw is, so it must stay a handful of instructions with no call.
    #[inline(always)]
    pub fn try_skip(&mut self, kind: Kind) -> bool {
        let Some(level) = self.level else {
            return true;
        };
        let script = &mut self.draft.script;
        let is_plain = level < kind.level() && script.has_moved() && self.counters.is_none();
        if is_plain {
            script.hide(kind);
        }
        is_plain
    }

    #[inline(always)]
    pub fn is_counting(&self) -> bool {
        self.counters.is_some()
    }

    /// Runs `step` if the buffer gets queries for counters.
    #[inline(always)]
    pub fn with_counters(&mut self, step: impl FnOnce(&mut CounterQueries, &mut QuerySite)) {
        let Some(counters) = &mut self.counters else {
            return;
        };
        let script = &mut self.draft.script;
        let too_long = script.overflowed().then_some(MissingCause::BufferTooLong);
        let mut site = QuerySite {
            vk: &self.dispatch.vk,
            buffer: self.handle,
            script,
            views: self.scope.views(),
            obstacle: self.stopped_by.or(self.scope.forbidden_by).or(too_long),
        };
        step(counters, &mut site);
    }

    #[inline(always)]
    pub fn script(&mut self) -> &mut Script {
        &mut self.draft.script
    }

    #[inline(always)]
    pub fn mark(&mut self) -> Mark {
        self.timed(|script, writer| script.mark(|| writer.write()))
    }

    /// Call this before a command that moves the position.
    #[inline(always)]
    pub fn advance(&mut self) {
        self.timed(|script, writer| script.advance(|| writer.write()));
    }

    /// Marks the start of a stage that the next command opens.
    #[inline(always)]
    pub fn mark_and_advance(&mut self) -> Mark {
        self.script().take_mark_and_advance().unwrap_or_else(|| {
            let start = self.mark();
            self.advance();
            start
        })
    }

    pub fn stop_timing(&mut self, cause: MissingCause) {
        self.stopped_by.get_or_insert(cause);
    }

    /// Notes that the next command resumes a suspended pass.
    pub fn resume(&mut self) {
        if !std::mem::take(&mut self.summary.suspends) {
            self.summary.resumes = true;
            // There is no room before it for a reset, and it may run twice in one chain.
            if self.summary.repeats {
                self.summary.repeats = !self.is_secondary();
                self.overlaps = true;
                self.stop_timing(MissingCause::SimultaneousUse);
            }
        }
    }

    /// Marks the end of the work that has just been forwarded.
    #[inline(always)]
    pub fn mark_after_work(&mut self) -> Mark {
        self.timed(
            #[inline(always)]
            |script, writer| {
                script.mark(
                    #[inline(always)]
                    || writer.write_inline(),
                )
            },
        )
    }

    #[inline(always)]
    pub fn program(&mut self, key: Key) -> Program {
        // SAFETY: recording gives this thread the pool.
        let cache = &mut unsafe { self.pool.state() }.objects;
        let text = (self.serial, &mut self.draft.script.text);
        cache.program(&self.context.objects, key, text)
    }

    /// Returns the hash of what a draw would run now, or 0 if that is unknown.
    #[inline]
    pub fn graphics_hash(&mut self) -> u64 {
        match &self.bound.graphics {
            &Graphics::Pipeline(pipeline) => self.program(key(pipeline)).hash,
            Graphics::Shaders(shaders) => {
                // SAFETY: recording gives this thread the pool.
                let cache = &mut unsafe { self.pool.state() }.objects;
                cache.combine(&self.context.objects, shaders)
            }
        }
    }

    /// Lists what is bound for the open pass, if a draw has used it. Call this before the binding
    /// changes, and before the pass or the buffer ends. A draw then needs to do nothing for it.
    #[inline]
    pub fn list_pipeline_of_draws(&mut self) {
        if self.details && self.level >= Some(Level::Pass) && self.script().take_has_drawn() {
            let hash = self.graphics_hash();
            self.script().list_pipeline(hash);
        }
    }

    pub fn render_pass(&mut self, handle: vk::RenderPass) -> Option<Arc<RenderPass>> {
        let (object, _) = self.object(handle);
        match &object.properties {
            Properties::RenderPass(pass) => Some(pass.clone()),
            _ => None,
        }
    }

    /// What is known of an object, and the script to note it in.
    #[inline]
    pub fn object(&mut self, handle: impl Handle) -> (&Object, &mut Script) {
        // SAFETY: recording gives this thread the pool, and the borrow of `self` covers the result.
        let cache = &mut unsafe { self.pool.state() }.objects;
        (
            cache.get(&self.context.objects, handle),
            &mut self.draft.script,
        )
    }
}

fn empty_recording(context: &RecordingContext, pool: &Pool) -> Recording {
    let needs_reset_slots = pool.family.reset == Reset::OnOtherQueue;
    Recording::new(Queries::new(context.storage.clone(), needs_reset_slots))
}
