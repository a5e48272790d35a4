//! The thread that plays a device's GPU.
//!
//! It gives each batch a start and an end in ticks, and completes batches in the order of their
//! ends once the real clock has passed them. Being late to wake up so never shows in the ticks.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ash::vk::{self, Handle};

use super::clock::now_ns;
use super::command::Recording;
use super::device::{Device, Queue, State};
use super::execute::{self, Plan};
use super::gpu::GpuState;
use super::log;
use super::objects::Objects;
use super::performance::is_lock_held;
use super::submit::{Batch, PRESENT};
use super::sync::{Fence, Semaphore};
use crate::record::{self, Line};

/// How often [`Fault::ShowProgress`](crate::Fault::ShowProgress) shows it.
const PROGRESS_INTERVAL_NS: i64 = 1_000_000;

/// The work of one queue.
#[derive(Default)]
pub struct Timeline {
    batches: VecDeque<Batch>,
    /// Set once the first batch has started.
    running: Option<Plan>,
    free_at: u64,
    /// The last one that the queue passed.
    pub checkpoint: Option<usize>,
}

impl Timeline {
    pub fn is_idle(&self) -> bool {
        self.batches.is_empty()
    }

    pub fn push(&mut self, batch: Batch) {
        self.batches.push_back(batch);
    }

    fn try_start(&mut self, objects: &mut Objects, gpu: &mut GpuState) {
        let (None, Some(batch), false) = (&self.running, self.batches.front(), gpu.faults.held)
        else {
            return;
        };
        let mut ready = self.free_at.max(batch.origin.launched_at);
        for &(handle, value) in &batch.waits {
            match objects.find::<Semaphore>(handle) {
                Some(semaphore) if semaphore.value < value => return,
                Some(semaphore) => ready = ready.max(semaphore.signalled_at),
                None => {}
            }
        }
        for &(handle, _) in &batch.waits {
            if let Some(binary) = objects
                .find::<Semaphore>(handle)
                .filter(|it| !it.is_timeline)
            {
                binary.value = 0;
            }
        }
        let start = gpu.start_batch(ready, !batch.recordings.is_empty());
        let plan = self.running.insert(Plan::new(batch, start, objects));
        if gpu.faults.sticks_in > 0 {
            plan.stick(batch, &mut gpu.faults.sticks_in);
        }
    }

    /// The next tick at which the host should see more of the running batch.
    fn next_stop(&mut self, gpu: &GpuState) -> Option<u64> {
        let plan = self.running.as_mut()?;
        if !gpu.faults.stuck {
            plan.release(gpu.faults.released_at);
        }
        let (shown, last) = (plan.progress.until, plan.stuck_from().unwrap_or(plan.end));
        if plan.stuck_from().is_some() && shown >= last {
            return None;
        }
        let interval = gpu.clock.ticks_in(PROGRESS_INTERVAL_NS) as u64;
        Some(match gpu.faults.show_progress {
            true if shown < plan.start => plan.start,
            true => last.min(shown + interval),
            false => last,
        })
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Work { slot: usize, until: u64 },
    Flip(vk::SwapchainKHR),
}

impl State {
    fn pending_batches(&self) -> impl Iterator<Item = &Batch> {
        self.timelines.iter().flat_map(|it| &it.batches)
    }

    fn any_pending_recording(&self, test: impl Fn(&Recording) -> bool) -> bool {
        let mut found = false;
        for primary in self.pending_batches().flat_map(|batch| &batch.recordings) {
            primary.visit(&mut |recording| found = found || test(recording));
        }
        found
    }

    /// Whether `test` holds for any object that pending work uses.
    pub fn any_pending_handle(&self, test: impl Fn(u64) -> bool) -> bool {
        self.pending_batches().any(|batch| {
            let mut semaphores = batch.waits.iter().chain(&batch.signals);
            test(batch.fence.as_raw()) || semaphores.any(|(it, _)| test(it.as_raw()))
        }) || self.any_pending_recording(|recording| recording.handles().any(&test))
    }

    pub fn any_pending_query(&self, pool: vk::QueryPool, queries: Range<u32>) -> bool {
        self.any_pending_recording(|recording| recording.uses_queries(pool, &queries))
    }
}

/// Runs until the device is lost or destroyed.
pub fn run(device: &Device) {
    let mut guard = device.state.lock().unwrap();
    while !guard.lost {
        let state = &mut *guard;
        let mut gpu = device.gpu.lock();
        for timeline in &mut state.timelines {
            timeline.try_start(&mut state.objects, &mut gpu);
        }
        let stops = state.timelines.iter_mut().enumerate();
        let stop = stops
            .filter_map(|(slot, it)| Some((it.next_stop(&gpu)?, slot)))
            .min();
        let work = stop.map(|(until, slot)| (gpu.clock.ns_at(until), Event::Work { slot, until }));
        let flip = state
            .engine
            .next_flip()
            .map(|(ns, it)| (ns, Event::Flip(it)));
        let next = work.into_iter().chain(flip).min();
        drop(gpu);

        let now = now_ns();
        guard = match next {
            None => device.work_arrived.wait(guard).unwrap(),
            Some((end_ns, _)) if now < end_ns => {
                let left = Duration::from_nanos(end_ns - now);
                device.work_arrived.wait_timeout(guard, left).unwrap().0
            }
            Some((_, event)) => {
                match event {
                    Event::Work { slot, until } => {
                        advance(&device.queues()[slot], state, until, now)
                    }
                    Event::Flip(swapchain) => {
                        let clock = &device.gpu.lock().clock;
                        state.engine.flip(swapchain, &mut state.objects, clock);
                    }
                }
                drop(guard);
                device.progress.notify_all();
                device.state.lock().unwrap()
            }
        };
    }
}

fn advance(queue: &Queue, state: &mut State, until: u64, now_ns: u64) {
    let timeline = &mut state.timelines[queue.slot];
    let (Some(batch), Some(plan)) = (timeline.batches.front(), &mut timeline.running) else {
        return;
    };
    let gpu = queue.device.gpu;
    execute::execute(
        queue,
        batch,
        plan,
        until,
        &mut state.objects,
        &mut gpu.lock(),
    );
    timeline.checkpoint = plan.progress.checkpoint.or(timeline.checkpoint);
    if until == plan.end && plan.stuck_from().is_none() {
        complete(queue, state, now_ns);
    }
}

fn complete(queue: &Queue, state: &mut State, completed_ns: u64) {
    let timeline = &mut state.timelines[queue.slot];
    let (Some(batch), Some(plan)) = (timeline.batches.pop_front(), timeline.running.take()) else {
        return;
    };
    timeline.free_at = plan.end;
    let device = queue.device;
    let gpu = device.gpu.lock();
    let (start_ns, end_ns) = (gpu.clock.ns_at(plan.start), gpu.clock.ns_at(plan.end));
    drop(gpu);
    if batch.origin.call == PRESENT {
        for &frame in &batch.frames {
            state.engine.make_ready(frame, end_ns);
        }
        return;
    }

    let boundary = batch.boundary;
    let frame_end = boundary.filter(|it| it.0.contains(vk::FrameBoundaryFlagsEXT::FRAME_END));
    log::record(|| {
        Line::Batch(record::Batch {
            process: std::process::id(),
            device: device.number,
            card: device.gpu.index,
            family: queue.family,
            queue: queue.index,
            call: batch.origin.call.into(),
            submit: batch.origin.number,
            thread: batch.origin.thread,
            chain: batch.chain.clone(),
            device_masks: batch.device_masks.clone(),
            profiled: is_lock_held(queue.device.profiling_epoch.load(Ordering::Relaxed)),
            submit_ns: batch.origin.submit_ns,
            start_ns,
            end_ns,
            completed_ns,
            frame_end: frame_end.map(|it| it.1),
            commands: plan.progress.commands,
        })
    });
    for &(handle, value) in &batch.signals {
        if let Some(semaphore) = state.objects.find::<Semaphore>(handle) {
            semaphore.signal(value, plan.end, batch.origin.call);
        }
    }
    retire(&batch, &mut state.objects, Fence::Signalled);
}

fn retire(batch: &Batch, objects: &mut Objects, outcome: Fence) {
    for primary in &batch.recordings {
        primary.visit(&mut |recording| {
            recording.pending.fetch_sub(1, Relaxed);
        });
    }
    if let Some(fence) = objects.find(batch.fence) {
        *fence = outcome;
    }
}

/// Drops the work of a lost device, after which its objects may be destroyed.
pub fn abandon_work(state: &mut State) {
    for timeline in &mut state.timelines {
        let plan = timeline.running.take();
        state.crashed |= plan.is_some_and(|it| it.stuck_from().is_some());
        for batch in timeline.batches.drain(..) {
            retire(&batch, &mut state.objects, Fence::Unsignalled);
        }
    }
}
