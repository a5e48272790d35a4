//! Checks the limits on the cards' sensors. Each card, or each process on it, is judged by itself.

use stagelight_format::counters::sensors::Sensor;

use super::counters::{extreme, gap};
use super::processes::{all_skipped, end_of_warmup};
use crate::report::SensorReport;
use crate::rules::finding::{Finding, Metric};
use crate::rules::rule::{CounterLimits, Rule};
use crate::rules::values::CounterValue;
use crate::trace::{Process, SensorTrack, Trace};

pub fn check(rule: &Rule, sensor: Sensor, limits: &CounterLimits, trace: &Trace) -> Vec<Finding> {
    let name = sensor.name();
    let mut findings = Vec::new();
    let mut judged = Vec::new();
    for track in trace.sensors.iter().filter(|track| track.sensor == sensor) {
        let users = users_of(track.gpu_id, trace)
            .filter(|user| track.process.as_ref().is_none_or(|own| own.pid == user.pid));
        let selected = Vec::from_iter(users.filter(|user| rule.filter.takes_process(user)));
        let Some(user) = selected.first() else {
            continue;
        };
        judged.push(&track.gpu);
        match selected
            .iter()
            .filter_map(|user| end_of_warmup(rule, trace, user))
            .min()
        {
            Some(from) => findings.extend(judge(track, from, limits, trace)),
            None => findings.push(all_skipped(user)),
        }
    }
    let is_selected = |gpu: &String| {
        let mut queues = trace.queues().iter().filter(|queue| queue.gpu == *gpu);
        queues
            .any(|queue| users_of(queue.gpu_id, trace).any(|user| rule.filter.takes_process(&user)))
    };
    for (gpu, cause) in trace
        .left_out
        .causes(sensor)
        .filter(|(gpu, _)| is_selected(gpu))
    {
        findings.push(if judged.contains(&gpu) {
            gap(limits, format!("{gpu} gave no {name} for a while: {cause}"))
        } else {
            Finding::failure(format!("{gpu} gave no {name}: {cause}"))
        });
    }
    if findings.is_empty() {
        let message = format!(
            "the trace has no {name} of a card that the selected processes worked on; record with --counters {name}"
        );
        findings.push(Finding::failure(message));
    }
    findings
}

/// A card on which a program has only opened a device is not judged.
fn users_of(gpu_id: i32, trace: &Trace) -> impl Iterator<Item = Process> {
    let queues = trace
        .queues()
        .iter()
        .filter(move |queue| queue.gpu_id == gpu_id);
    queues.filter_map(|queue| {
        Some(Process {
            name: queue.process.clone(),
            pid: queue.pid?,
        })
    })
}

fn judge(track: &SensorTrack, from: u64, limits: &CounterLimits, trace: &Trace) -> Vec<Finding> {
    let (name, time) = (track.sensor.name(), trace.at_work(&(from..u64::MAX)));
    let Some(summary) = SensorReport::of(track, &time) else {
        return vec![Finding::failure(format!(
            "{} has no reading of {name} while it worked",
            track.gpu
        ))];
    };
    let owner = summary.owner();
    let mut findings = Vec::new();
    if let Some(bounds) = limits.each {
        let (metric, which, value) = extreme(bounds, summary.min, summary.max);
        let measurement = bounds
            .measure(metric, CounterValue(value))
            .of_counter(name)
            .of_subject(&owner);
        let first = track
            .during(&time)
            .iter()
            .find(|&&(_, reading)| reading == value);
        let when = measurement
            .breach()
            .and(first)
            .map(|&(at, _)| format!("that was {}", trace.moment(at)));
        findings.push(
            Finding::judging(&format!("the {which} {name} of {owner} is"), measurement).and(when),
        );
    }
    if let Some(bounds) = limits.mean {
        let measurement = bounds
            .measure(Metric::Mean, CounterValue(summary.mean))
            .of_counter(name)
            .of_subject(&owner);
        findings.push(Finding::judging(
            &format!("mean {name} of {owner} is"),
            measurement,
        ));
    }
    findings
}
