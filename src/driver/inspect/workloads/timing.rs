//! Workloads that know when their work ran, and for how long.

use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk;
use serde::{Deserialize, Serialize};

use super::commands::{Commands, Job, Pending};
use super::gpu::Gpu;
use super::pipelines::Kernel;

/// A dispatch of this length dwarfs the cost of a timestamp on any driver.
const DISPATCH_TIME: Duration = Duration::from_millis(3);
/// A driver that executes nothing would otherwise be asked for ever more.
const MOST_GROUPS: u32 = 1 << 24;
const COPY_BYTES: u64 = 1 << 20;
const ROUNDS: usize = 8;
const DISPATCHES_IN_A_ROUND: usize = 16;

/// Tells of one submit call with one command buffer. Its times are on `CLOCK_BOOTTIME`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Submitted {
    pub queue: String,
    pub before_submit: u64,
    pub after_fence: u64,
    /// The workload's own timestamps give each dispatch this many nanoseconds.
    pub dispatch_ns: Vec<u64>,
}

fn boot_time() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Submits a job, and returns the time just before the call.
fn start<'a, 'b>(
    job: &'a mut Job<'b>,
    record: impl FnOnce(&mut Commands),
) -> VkResult<(u64, Pending<'a, 'b>)> {
    let mut time = 0;
    let pending = job.submit(record, || time = boot_time())?;
    Ok((time, pending))
}

fn buffers_to_copy(gpu: &Gpu) -> VkResult<[vk::Buffer; 2]> {
    Ok([gpu.buffer(COPY_BYTES)?, gpu.buffer(COPY_BYTES)?])
}

pub fn transfer(gpu: &Gpu) -> VkResult<()> {
    let (mut job, buffers) = (Job::new(gpu, &gpu.queues[0])?, buffers_to_copy(gpu)?);
    let (_, pending) = start(&mut job, |commands| commands.copy(buffers, COPY_BYTES))?;
    pending.wait()
}

/// Returns the least power of two for which a dispatch takes [`DISPATCH_TIME`].
pub fn size_a_dispatch(gpu: &Gpu) -> VkResult<u32> {
    let (mut job, kernel) = (Job::new(gpu, &gpu.queues[0])?, Kernel::new(gpu)?);
    // One run that is quick enough proves the size too small. A slow one may be a cold cache.
    let mut slow_runs = 0;
    let mut groups = 1;
    while slow_runs < 5 && groups < MOST_GROUPS {
        let began = Instant::now();
        let (_, pending) = start(&mut job, |commands| commands.dispatch(&kernel, groups))?;
        pending.wait()?;
        if began.elapsed() < DISPATCH_TIME {
            (groups, slow_runs) = (groups * 2, 0);
        } else {
            slow_runs += 1;
        }
    }
    Ok(groups)
}

pub fn dispatches(gpu: &Gpu, groups: u32) -> VkResult<Vec<Submitted>> {
    let mut job = Job::new(gpu, &gpu.queues[0])?.with_timestamps()?;
    let kernel = Kernel::new(gpu)?;
    let record = |commands: &mut Commands| {
        for _ in 0..DISPATCHES_IN_A_ROUND {
            commands.timestamp();
            commands.dispatch(&kernel, groups);
            commands.timestamp();
            commands.barrier();
        }
    };
    let round = |_| {
        let (before_submit, pending) = start(&mut job, record)?;
        pending.wait()?;
        Ok(Submitted {
            after_fence: boot_time(),
            before_submit,
            queue: job.queue.name.clone(),
            dispatch_ns: job.intervals(),
        })
    };
    (0..ROUNDS).map(round).collect()
}

pub fn on_all_queues(gpu: &Gpu, groups: u32) -> VkResult<Vec<Submitted>> {
    let mut jobs = Vec::new();
    for queue in &gpu.queues {
        // Queues share no resource, so they need no semaphore and no transfer of ownership.
        let computes = queue.flags.contains(vk::QueueFlags::COMPUTE);
        let kernel = computes.then(|| Kernel::new(gpu)).transpose()?;
        jobs.push((Job::new(gpu, queue)?, kernel, buffers_to_copy(gpu)?));
    }
    let mut submissions = Vec::new();
    for _ in 0..ROUNDS {
        let mut running = Vec::new();
        for (job, kernel, buffers) in &mut jobs {
            let queue = job.queue.name.clone();
            let record = |commands: &mut Commands| match kernel {
                Some(kernel) => commands.dispatch(kernel, groups),
                None => commands.copy(*buffers, COPY_BYTES),
            };
            running.push((queue, start(job, record)?));
        }
        for (queue, (before_submit, pending)) in running {
            pending.wait()?;
            submissions.push(Submitted {
                after_fence: boot_time(),
                before_submit,
                queue,
                dispatch_ns: Vec::new(),
            });
        }
    }
    Ok(submissions)
}
