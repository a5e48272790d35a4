//! Command buffers and their life cycle.
//!
//! A freed buffer is kept for the next allocation, so its handle is soon reused and a stale one
//! still points at a buffer.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use ash::vk::{self, CommandBufferUsageFlags as Usage, Handle};

use super::pool::Pool;
use super::recorder::{Contents, Pass, Recorder};
use super::recording::Recording;
use super::rules::Command;
use crate::driver::ffi::{LoaderData, REJECTED};
use crate::driver::{check_alive, objects};

static FREED: Mutex<Vec<&'static CommandBuffer>> = Mutex::new(Vec::new());

#[repr(C)]
pub struct CommandBuffer {
    loader: LoaderData,
    inner: UnsafeCell<Inner>,
}

// SAFETY: Vulkan has the caller keep other threads out of a buffer while one changes it. A lock
// here would be most of the cost of a command.
unsafe impl Sync for CommandBuffer {}

struct Inner {
    recorder: Recorder,
    is_secondary: bool,
    phase: Phase,
}

enum Phase {
    Initial,
    Recording,
    Executable(Arc<Recording>),
    Freed,
}

impl Inner {
    fn clear(&mut self, next: Phase, call: &str) {
        let recorder = &mut self.recorder;
        let mut old = std::mem::take(&mut recorder.recording);
        let mut profiled = old.counter_pool.is_some();
        if let Phase::Executable(shared) = std::mem::replace(&mut self.phase, next) {
            let buffer = shared.buffer;
            require!(
                shared.pending.load(Relaxed) == 0,
                "{call}: {buffer:?} is pending"
            );
            shared.spent.store(true, Relaxed);
            profiled |= shared.counter_pool.is_some();
            match Arc::try_unwrap(shared) {
                Ok(recording) => old = recording,
                Err(shared) => old.steps.reserve(shared.steps.len()),
            }
        }
        if profiled {
            recorder.pool.device.profiled_buffers.fetch_sub(1, Relaxed);
        }
        recorder.recording = old.recycled();
        (recorder.pass, recorder.in_video_coding) = (None, false);
        recorder.active_queries.clear();
    }
}

/// A thread's stay in a command buffer, and so in its pool.
pub struct Visit<'a>(&'a mut Inner);

impl Deref for Visit<'_> {
    type Target = Recorder;

    fn deref(&self) -> &Recorder {
        &self.0.recorder
    }
}

impl DerefMut for Visit<'_> {
    fn deref_mut(&mut self) -> &mut Recorder {
        &mut self.0.recorder
    }
}

impl Drop for Visit<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.pool.leave();
    }
}

impl CommandBuffer {
    pub fn allocate(pool: Arc<Pool>, is_secondary: bool) -> &'static Self {
        let inner = Inner {
            recorder: Recorder {
                pool,
                recording: Recording::default(),
                pass: None,
                in_video_coding: false,
                active_queries: Vec::new(),
            },
            is_secondary,
            phase: Phase::Initial,
        };
        let Some(reused) = FREED.lock().unwrap().pop() else {
            return Box::leak(Box::new(Self {
                loader: LoaderData::new(),
                inner: UnsafeCell::new(inner),
            }));
        };
        reused.loader.reset();
        reused.change(|old| *old = inner);
        reused
    }

    /// The caller must be in the buffer's pool.
    pub fn free(&'static self, call: &str) {
        self.change(|inner| {
            inner.clear(Phase::Freed, call);
            inner.recorder.recording = Recording::default();
        });
        FREED.lock().unwrap().push(self);
    }

    /// The caller must be in the buffer's pool.
    pub fn clear(&self, call: &str) {
        self.change(|inner| inner.clear(Phase::Initial, call));
    }

    fn change(&self, change: impl FnOnce(&mut Inner)) {
        // SAFETY: the pool's external synchronisation, or the list of freed buffers, excludes
        // others.
        change(unsafe { &mut *self.inner.get() });
    }

    pub fn handle(&self) -> vk::CommandBuffer {
        vk::CommandBuffer::from_raw(std::ptr::from_ref(self) as u64)
    }

    /// # Safety
    /// This driver must have allocated `handle` at some time.
    pub unsafe fn from_handle(handle: vk::CommandBuffer) -> &'static Self {
        // SAFETY: the caller's promise, and buffers are never deallocated.
        unsafe { &*(handle.as_raw() as *const Self) }
    }

    /// Its recording, for a submission or a primary.
    pub fn executable(&self, call: &str) -> Option<Arc<Recording>> {
        self.loader.check(call);
        // SAFETY: Vulkan bars changing a buffer while it is being submitted or executed.
        let Phase::Executable(recording) = (unsafe { &(*self.inner.get()).phase }) else {
            violation!("{call}: {:?} is not executable", self.handle());
            return None;
        };
        Some(recording.clone())
    }

    #[inline(always)]
    fn enter(&self, call: &str) -> Visit<'_> {
        check_alive(call);
        self.loader.check(call);
        // SAFETY: the pool's external synchronisation excludes others, and visits do not nest.
        let inner = unsafe { &mut *self.inner.get() };
        inner.recorder.pool.enter(call);
        Visit(inner)
    }

    /// Checks that the command may stand here. The caller then adds it.
    #[inline(always)]
    pub fn record<C: Command>(&self) -> Visit<'_> {
        let call = C::RULES.name;
        let mut visit = self.enter(call);
        require!(
            matches!(visit.0.phase, Phase::Recording),
            "{call}: {:?} is not recording",
            self.handle()
        );
        visit.check(C::RULES);
        visit
    }

    fn restart(&self, next: Phase, implicit: bool, call: &str) -> Option<Visit<'_>> {
        let visit = self.enter(call);
        visit.pool.device.check(call);
        let buffer = self.handle();
        match visit.0.phase {
            Phase::Freed => {
                violation!("{call}: {buffer:?} was freed");
                return None;
            }
            Phase::Initial if implicit => {}
            Phase::Recording if implicit => violation!("{call}: {buffer:?} is already recording"),
            _ => require!(
                visit.pool.resets_buffers,
                "{call}: the pool of {buffer:?} does not allow resetting single buffers"
            ),
        }
        visit.0.clear(next, call);
        Some(visit)
    }
}

pub extern "system" fn begin(
    buffer: &CommandBuffer,
    info: &vk::CommandBufferBeginInfo,
) -> vk::Result {
    let Some(visit) = buffer.restart(Phase::Recording, true, "vkBeginCommandBuffer") else {
        return REJECTED;
    };
    let is_secondary = visit.0.is_secondary;
    let Recorder {
        pool,
        recording,
        pass,
        ..
    } = &mut visit.0.recorder;
    recording.buffer = buffer.handle();
    recording.family = pool.family_index;
    recording.protected = pool.protected;
    recording.is_secondary = is_secondary;
    recording.usage = info.flags;
    recording.profiling_epoch = pool.device.profiling_epoch.load(Relaxed);
    // SAFETY: Vulkan's contract makes a secondary's valid.
    if is_secondary && let Some(inherited) = unsafe { info.p_inheritance_info.as_ref() } {
        recording.inherited_statistics = inherited.pipeline_statistics;
        // SAFETY: a valid info has a valid chain.
        let chain = unsafe { crate::driver::ffi::Chain::new(inherited.p_next) };
        let viewports = chain.get::<vk::CommandBufferInheritanceViewportScissorInfoNV>();
        recording.inherits_viewports = viewports.is_some();
    }
    if is_secondary && info.flags.contains(Usage::RENDER_PASS_CONTINUE) {
        *pass = Some(Pass {
            contents: Contents::Both,
            suspends: false,
            inherited: true,
        });
    }
    vk::Result::SUCCESS
}

pub extern "system" fn end(buffer: &CommandBuffer) -> vk::Result {
    const CALL: &str = "vkEndCommandBuffer";
    let mut visit = buffer.enter(CALL);
    if !matches!(visit.0.phase, Phase::Recording) {
        violation!("{CALL}: {:?} is not recording", buffer.handle());
        return REJECTED;
    }
    require!(
        visit.pass.is_none_or(|pass| pass.inherited) && !visit.in_video_coding,
        "{CALL}: a render pass or video coding scope is still open"
    );
    require!(
        visit.active_queries.is_empty(),
        "{CALL}: a query is still active"
    );
    let mut recording = std::mem::take(&mut visit.recording);
    recording.creation_mark = objects::creation_mark();
    visit.0.phase = Phase::Executable(Arc::new(recording));
    vk::Result::SUCCESS
}

pub extern "system" fn reset(buffer: &CommandBuffer) -> vk::Result {
    match buffer.restart(Phase::Initial, false, "vkResetCommandBuffer") {
        Some(_) => vk::Result::SUCCESS,
        None => REJECTED,
    }
}
