//! Holds the layer's slices against what the workloads saw by themselves.

use anyhow::{Result, ensure};
use stagelight_analysis::text::{count, share, time};
use stagelight_analysis::{Kind, Stage, Trace};
use stagelight_driver::inspect::workloads::{Submitted, Workload};

use super::{Check, trial};

/// The workload's intervals also hold the layer's timestamps, so they are a little longer.
const DURATION_TOLERANCE: f64 = 0.05;
/// The rest of the time from a submit to its fence is latency, which is small beside 50 ms of work.
const LEAST_COVERAGE: f64 = 0.9;
/// Drivers read the two clocks of a calibration up to this far apart.
const PLACE_TOLERANCE_NS: u64 = 100_000;

/// Checks the durations, the clock's rate, and the place on the timeline.
pub fn on_one_queue(device: usize, groups: u32) -> Result<Vec<Check>> {
    let workload = Workload::Dispatches { groups };
    let (observed, trace) = trial::recorded(device, workload, &["--level=pass"])?;
    let submissions = &observed.submissions;
    let buffers = pair_with_buffers(submissions, &trace)?;
    Ok(vec![
        durations(submissions, &trace)?,
        clock_rate(&buffers),
        place("place", &buffers, ""),
    ])
}

/// Checks that work on several queues at once is on the right tracks, at the right times.
pub fn on_all_queues(device: usize, groups: u32) -> Result<Vec<Check>> {
    let workload = Workload::Queues { groups };
    let (observed, trace) = trial::recorded(device, workload, &["--level=pass"])?;
    let buffers = pair_with_buffers(&observed.submissions, &trace)?;
    let queues = queue_names(&observed.submissions).join(", ");
    Ok(vec![place("queues", &buffers, &format!(" on {queues}"))])
}

fn queue_names(submissions: &[Submitted]) -> Vec<&str> {
    let mut names = Vec::new();
    for submission in submissions {
        if !names.contains(&&*submission.queue) {
            names.push(&submission.queue);
        }
    }
    names
}

fn stages(trace: &Trace, queue: &str, kind: Kind) -> Vec<Stage> {
    let tracks = trace.queues().iter().filter(|track| track.name == queue);
    let all = tracks.flat_map(|track| track.stages());
    all.filter(|&stage| trace.kind_of(stage) == kind).collect()
}

/// Gives each submission the slice of its one command buffer.
fn pair_with_buffers<'a>(
    submissions: &'a [Submitted],
    trace: &Trace,
) -> Result<Vec<(&'a Submitted, Stage)>> {
    let mut pairs = Vec::new();
    for queue in queue_names(submissions) {
        let on_queue = |submission: &&Submitted| submission.queue == queue;
        let (ran, shown) = (
            Vec::from_iter(submissions.iter().filter(on_queue)),
            stages(trace, queue, Kind::CommandBuffer),
        );
        let counts = format!(
            "{queue} has {} of {} command buffers",
            shown.len(),
            ran.len()
        );
        ensure!(
            shown.len() == ran.len(),
            [vec![counts], trial::gaps(trace)].concat().join("; ")
        );
        pairs.extend(ran.into_iter().zip(shown));
    }
    Ok(pairs)
}

fn durations(submissions: &[Submitted], trace: &Trace) -> Result<Check> {
    let own = submissions.iter().flat_map(|round| &round.dispatch_ns);
    let own: Vec<u64> = own.copied().collect();
    let ours = stages(trace, &submissions[0].queue, Kind::Dispatch);
    ensure!(
        ours.len() == own.len() && !own.is_empty(),
        "the trace has {} dispatches, and the workload's own timestamps give {}",
        ours.len(),
        own.len()
    );
    let error =
        |(ours, &own): (&Stage, &u64)| ours.duration().abs_diff(own) as f64 / own.max(1) as f64;
    let mut errors: Vec<f64> = ours.iter().zip(&own).map(error).collect();
    errors.sort_by(f64::total_cmp);
    let median = errors[errors.len() / 2];
    let text = format!(
        "slices differ by {} from the workload's own timestamps, in the median of {} dispatches",
        share(median),
        own.len()
    );
    Ok(Check::new(
        "durations",
        median <= DURATION_TOLERANCE,
        median,
        text,
    ))
}

/// The workload's timestamps share the GPU's clock with ours, so only the CPU's can expose it.
fn clock_rate(buffers: &[(&Submitted, Stage)]) -> Check {
    let coverage = |(submitted, stage): &(&Submitted, Stage)| {
        stage.duration() as f64 / (submitted.after_fence - submitted.before_submit) as f64
    };
    let best = buffers.iter().map(coverage).fold(0.0, f64::max);
    let text = format!(
        "a long command buffer fills {} of the CPU's time from its submit to its fence",
        share(best)
    );
    let is_right = (LEAST_COVERAGE..=1.0).contains(&best);
    Check::new("clock rate", is_right, best, text)
}

fn place(subject: &'static str, buffers: &[(&Submitted, Stage)], whereabouts: &str) -> Check {
    let excess = |(submitted, stage): &(&Submitted, Stage)| {
        let early = submitted.before_submit.saturating_sub(stage.start());
        early.max(stage.end().saturating_sub(submitted.after_fence))
    };
    let worst = buffers.iter().map(excess).max().unwrap_or(0);
    let all = count(buffers.len() as u64, "command buffer");
    let text = match worst {
        0 => format!("all {all}{whereabouts} lie between their submit and their fence"),
        _ => format!(
            "{all}{whereabouts} lie up to {} outside their submit and their fence",
            time(worst)
        ),
    };
    Check::new(subject, worst <= PLACE_TOLERANCE_NS, worst as f64, text)
}
