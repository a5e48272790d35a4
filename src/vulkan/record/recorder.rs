//! The state of one command buffer, and the rules for where a timestamp may go.

use std::sync::Arc;

use ash::vk::{self, CommandBufferUsageFlags as Usage, Handle};
use stagelight_driver::Reset;
use stagelight_format::timeline::{Kind, Level, MissingCause};
use stagelight_runtime::host::panic::test_site;
use stagelight_runtime::producer::Demand;

use super::stamper::Stamper;
use super::{Pool, Recording, Scope};
use crate::counters::{Meter, Site};
use crate::device::Device;
use crate::objects::{Facts, Key, Object, Program, RenderPass};
use crate::replay::{LabelBalance, Mark, Script};
use crate::storage::Queries;

/// What submitting or executing a buffer needs to know. All but `recording` is kept even with
/// no session.
#[derive(Default)]
pub struct Outline {
    /// Present if the buffer is instrumented, or executes secondaries that are.
    pub recording: Option<Arc<Recording>>,
    pub instrumented: bool,
    pub labels: LabelBalance,
    /// Whether it starts by resuming a pass that another buffer suspended.
    pub resumes: bool,
    /// Whether it ends with a pass suspended.
    pub suspends: bool,
    /// Whether it may run again before our buffers have collected its timestamps.
    pub repeats: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum BindPoint {
    /// A graphics pipeline, or a fragment shader.
    Graphics,
    /// Shaders whose name serves if the fragment shader has none. A draw has one of the two.
    Vertex,
    Mesh,
    Compute,
    RayTracing,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Bound {
    #[default]
    Nothing,
    Pipeline(vk::Pipeline),
    Shader(vk::ShaderEXT),
}

pub struct Recorder {
    /// `None` while the buffer is not instrumented.
    pub level: Option<Level>,
    pub details: bool,
    pub device: Arc<Device>,
    pub outline: Outline,
    pub scope: Scope,
    /// The open render pass object, and the subpass.
    pub subpass: Option<(Arc<RenderPass>, u32)>,
    /// Whether the open dynamic pass is to be suspended.
    pub will_suspend: bool,
    pub bound: [Bound; 5],
    pub(super) handle: vk::CommandBuffer,
    pub(super) pool: Arc<Pool>,
    pub(super) secondary: bool,
    pub(super) draft: Recording,
    /// Whether it may run again with no room before it for a command of ours, so that values
    /// which it sets aside would be overwritten.
    pub(super) overlaps: bool,
    /// Why the rest of the buffer gets no timestamp, if so.
    gate: Option<MissingCause>,
    /// Present if a session wanted counters when the buffer was begun.
    pub(super) meter: Option<Box<Meter>>,
    /// Tells the recording from all others of its pool.
    serial: u64,
    /// The empty shell that `draft` moves into at the end.
    shell: Option<Arc<Recording>>,
}

impl Recorder {
    pub(super) fn new(
        handle: vk::CommandBuffer,
        device: Arc<Device>,
        pool: Arc<Pool>,
        secondary: bool,
    ) -> Self {
        Self {
            level: None,
            details: false,
            outline: Outline::default(),
            scope: Scope::default(),
            subpass: None,
            will_suspend: false,
            bound: Default::default(),
            handle,
            draft: empty_recording(&device, &pool),
            device,
            pool,
            secondary,
            overlaps: false,
            gate: None,
            meter: None,
            serial: 0,
            shell: None,
        }
    }

    pub(super) fn begin(&mut self, usage: Usage, demand: Demand) {
        self.reclaim(demand.instrument.is_some());
        (self.level, self.details) = (demand.instrument, demand.details);
        self.outline.instrumented = self.level.is_some();
        let in_pass = self.secondary && usage.contains(Usage::RENDER_PASS_CONTINUE);
        self.outline.repeats = usage.contains(Usage::SIMULTANEOUS_USE) && !in_pass;
        (self.will_suspend, self.overlaps) = (false, false);
        if self.level.is_some() {
            (self.scope, self.subpass, self.bound) = Default::default();
            self.gate = self.obstacle(usage, in_pass);
        }
    }

    /// Why a buffer that is used like this can hold no timestamps, if so.
    fn obstacle(&self, usage: Usage, in_pass: bool) -> Option<MissingCause> {
        let family = &self.pool.family;
        // Two executions share the slots, so we must be able to get between them.
        let unorderable = in_pass || family.queues > 1 || !family.copies_results;
        let once = usage.contains(Usage::ONE_TIME_SUBMIT);
        let obstacles = [
            family.untimed,
            self.pool.protected.then_some(MissingCause::Protected),
            self.device.outside_only.get().copied(),
            (usage.contains(Usage::SIMULTANEOUS_USE) && unorderable)
                .then_some(MissingCause::SimultaneousUse),
            (family.reset == Reset::OnOtherQueue && !once).then_some(MissingCause::NoQueryReset),
        ];
        obstacles.into_iter().flatten().next()
    }

    /// Lets go of the last recording, and takes the memory of one that is no longer in flight.
    fn reclaim(&mut self, instrumenting: bool) {
        // SAFETY: beginning a buffer gives this thread its pool.
        let pool = unsafe { self.pool.state() };
        let last = std::mem::take(&mut self.outline).recording;
        pool.retired.extend(last);
        if instrumenting {
            self.serial = pool.objects.next_recording();
            let idle = pool
                .retired
                .iter()
                .rposition(|it| Arc::strong_count(it) == 1);
            self.shell = idle.map(|index| pool.retired.swap_remove(index));
            if let Some(shell) = self.shell.as_mut().and_then(Arc::get_mut) {
                std::mem::swap(shell, &mut self.draft);
            }
            pool.trim_retired();
        } else if !pool.retired.is_empty() {
            pool.retired.clear();
        }
        self.draft.clear(instrumenting);
    }

    pub(super) fn end(&mut self) {
        if self.level.is_some() {
            test_site("record");
            self.timed(|script, at| script.finish(|| at.write()));
        }
    }

    /// Apart from `end`, because timestamps in the buffer need their resets even after a panic.
    pub(super) fn publish(&mut self) {
        self.metered(Meter::end);
        if let Some(meter) = &mut self.meter {
            self.draft.script.counted = Some(meter.hand_over(&mut self.draft.queries));
        }
        if self.level.take().is_none() && self.draft.children.is_empty() {
            return;
        }
        self.draft.script.seal(self.outline.labels);
        let mut shell = self.shell.take().filter(|it| Arc::strong_count(it) == 1);
        let shell = shell.get_or_insert_with(|| empty_recording(&self.device, &self.pool).into());
        if let Some(recording) = Arc::get_mut(shell) {
            std::mem::swap(recording, &mut self.draft);
            self.outline.recording = Some(shell.clone());
        }
    }

    /// Gives `step` the script, and a way to write a timestamp here.
    #[inline(always)]
    pub fn timed<T>(&mut self, step: impl FnOnce(&mut Script, &mut Stamper) -> T) -> T {
        let Recording {
            script, queries, ..
        } = &mut self.draft;
        let mut stamper = Stamper {
            device: &self.device,
            buffer: self.handle,
            family: &self.pool.family,
            queries,
            scope: &self.scope,
            gate: &mut self.gate,
            too_long: script.overflowed(),
        };
        step(script, &mut stamper)
    }

    /// Deals with work that gets neither a slice nor a timestamp, if this is such. Nearly every
    /// draw is, so it must stay a handful of instructions with no call.
    #[inline(always)]
    pub fn lets_pass(&mut self, kind: Kind) -> bool {
        let Some(level) = self.level else {
            return true;
        };
        let script = &mut self.draft.script;
        let is_plain = level < kind.level() && script.has_moved() && self.meter.is_none();
        if is_plain {
            script.hide(kind);
        }
        is_plain
    }

    #[inline(always)]
    pub fn is_counting(&self) -> bool {
        self.meter.is_some()
    }

    /// Runs `step` if the buffer gets queries for counters.
    #[inline(always)]
    pub fn metered(&mut self, step: impl FnOnce(&mut Meter, &mut Site)) {
        let Some(meter) = &mut self.meter else {
            return;
        };
        let script = &mut self.draft.script;
        let too_long = script.overflowed().then_some(MissingCause::BufferTooLong);
        let mut site = Site {
            vk: &self.device.vk,
            buffer: self.handle,
            script,
            views: self.scope.views(),
            obstacle: self.gate.or(self.scope.barred).or(too_long),
        };
        step(meter, &mut site);
    }

    #[inline(always)]
    pub fn script(&mut self) -> &mut Script {
        &mut self.draft.script
    }

    #[inline(always)]
    pub fn mark(&mut self) -> Mark {
        self.timed(|script, at| script.mark(|| at.write()))
    }

    /// To be called before a command that moves the position.
    #[inline(always)]
    pub fn advance(&mut self) {
        self.timed(|script, at| script.advance(|| at.write()));
    }

    /// The start of a stage that the next command opens.
    #[inline(always)]
    pub fn mark_and_advance(&mut self) -> Mark {
        self.script().leave_timestamp().unwrap_or_else(|| {
            let start = self.mark();
            self.advance();
            start
        })
    }

    pub fn stop_timing(&mut self, cause: MissingCause) {
        self.gate.get_or_insert(cause);
    }

    /// Notes that the next command resumes a suspended pass.
    pub fn resume(&mut self) {
        if !std::mem::take(&mut self.outline.suspends) {
            self.outline.resumes = true;
            // There is no room before it for a reset, and it may run twice in one chain.
            if self.outline.repeats {
                self.outline.repeats = !self.secondary;
                self.overlaps = true;
                self.stop_timing(MissingCause::SimultaneousUse);
            }
        }
    }

    /// The end of the work that has just been forwarded.
    #[inline(always)]
    pub fn mark_after_work(&mut self) -> Mark {
        self.timed(
            #[inline(always)]
            |script, at| {
                script.mark(
                    #[inline(always)]
                    || at.write_inline(),
                )
            },
        )
    }

    #[inline(always)]
    pub fn program(&mut self, key: Key) -> Program {
        // SAFETY: recording gives this thread the pool.
        let cache = &mut unsafe { self.pool.state() }.objects;
        let text = (self.serial, &mut self.draft.script.text);
        cache.program(&self.device.objects, key, text)
    }

    pub fn render_pass(&mut self, handle: vk::RenderPass) -> Option<Arc<RenderPass>> {
        match &self.object(handle).0.facts {
            Facts::RenderPass(pass) => Some(pass.clone()),
            _ => None,
        }
    }

    /// What is known of an object, and the script to note it in.
    #[inline]
    pub fn object(&mut self, handle: impl Handle) -> (&Object, &mut Script) {
        // SAFETY: recording gives this thread the pool, and the borrow of `self` covers the result.
        let cache = &mut unsafe { self.pool.state() }.objects;
        (
            cache.get(&self.device.objects, handle),
            &mut self.draft.script,
        )
    }
}

fn empty_recording(device: &Device, pool: &Pool) -> Recording {
    Recording {
        script: Script::default(),
        queries: Queries::new(
            device.storage.clone(),
            pool.family.reset == Reset::OnOtherQueue,
        ),
        children: Vec::new(),
    }
}
