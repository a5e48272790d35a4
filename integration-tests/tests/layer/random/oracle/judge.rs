//! Holds one session's trace against what is expected.

use std::collections::{BTreeMap, HashMap};

use ash::vk::QueueFlags;
use integration_tests::harness::{Slice, Trace};
use sim_driver::Card;

use super::*;

/// The driver rounds a tick up to a nanosecond, and the layer to the nearest.
const ROUNDING_NS: i64 = 1;
/// A closed label waits only so long for a parent that starts with it.
const LONG_LABEL_NS: u64 = 400_000_000;

/// Returns how many slices it has checked.
pub fn judge(
    card: &Card,
    expected: &Expectation,
    session: &Session,
    trace: &Trace,
) -> Result<usize, Failure> {
    let steps = expected
        .submits
        .iter()
        .filter(|it| session.steps.contains(it));
    let (made, traced) = (steps.clone().count(), trace.submits.len());
    if made != traced {
        return Err(Failure::somewhere(format!(
            "{traced} of {made} submits are in the trace"
        )));
    }
    let step_of: HashMap<_, _> = trace
        .submits
        .iter()
        .map(|it| it.submission)
        .zip(steps)
        .collect();

    // By the step that submitted their start, and whether they are on the track of labels.
    let mut groups: BTreeMap<_, (Vec<_>, Vec<_>)> = BTreeMap::new();
    let mut missing = Missing::default();
    for stage in expected
        .stages
        .iter()
        .filter(|it| it.level <= session.level)
    {
        let start = stage.bounds.as_ref().map(|[start, _]| start.step);
        match start.filter(|start| session.steps.contains(start)) {
            // A label from before the session counts if the layer still knows of it.
            _ if stage.steps[0] < session.steps.start => missing.optional += u64::from(stage.spans),
            _ if stage.steps[0] >= session.steps.end => {}
            Some(start) => groups
                .entry((start, stage.spans))
                .or_default()
                .0
                .push(stage),
            None => missing.add(stage, [NO_WORK].into()),
        }
    }
    for slice in &trace.slices {
        let stray = || Failure::somewhere(format!("no submit goes with {slice:?}"));
        let step = **step_of.get(&slice.submission).ok_or_else(stray)?;
        let group = groups.entry((step, slice.track.contains(" labels ·")));
        group.or_default().1.push(slice);
    }

    let error = trace.counters.get("clock error").map_or(0, |&it| it as i64) + ROUNDING_NS;
    for ((step, spans), (stages, mut slices)) in groups {
        if spans && stages.iter().any(|it| is_long(it)) {
            slices.sort_by_key(|it| {
                (
                    it.start,
                    stages.iter().position(|stage| stage.name == it.name),
                )
            });
        }
        let mut pairing = Pairing {
            card,
            session,
            error,
            untimed: Vec::new(),
            furthest: (0, 0),
        };
        if !pairing.align(&stages, &slices, (0, 0), [-error, error]) {
            return Err(Failure::at(step, pairing.describe(&stages, &slices)));
        }
        for stage in pairing.untimed {
            missing.add(stage, excuses(stage, session));
        }
    }
    missing.check(trace).map_err(Failure::somewhere)?;
    Ok(trace.slices.len())
}

fn bounds(stage: &Stage) -> &[Bound; 2] {
    stage.bounds.as_ref().unwrap()
}

fn is_long(stage: &Stage) -> bool {
    let [start, end] = bounds(stage);
    end.time[1] - start.time[0] > LONG_LABEL_NS
}

fn is_unfinished(stage: &Stage, session: &Session) -> bool {
    stage.steps[1] >= session.steps.end
}

fn excuses(stage: &Stage, session: &Session) -> Excuses {
    let [start, end] = bounds(stage);
    match is_unfinished(stage, session) {
        true => start.excuses.clone(),
        false => &start.excuses | &end.excuses,
    }
}

/// Pairs the slices of one submission and track with its stages. Both must come in the same order,
/// which puts parents first, and one offset must take every true time to the trace's.
struct Pairing<'a> {
    card: &'a Card,
    session: &'a Session,
    error: i64,
    untimed: Vec<&'a Stage>,
    /// The first slice and stage that no attempt got past.
    furthest: (usize, usize),
}

impl<'a> Pairing<'a> {
    fn align(
        &mut self,
        stages: &[&'a Stage],
        slices: &[&Slice],
        (nth_slice, nth_stage): (usize, usize),
        offsets: [i64; 2],
    ) -> bool {
        self.furthest = self.furthest.max((nth_slice, nth_stage));
        let Some(&stage) = stages.get(nth_stage) else {
            return nth_slice == slices.len();
        };
        let fit = slices
            .get(nth_slice)
            .and_then(|it| self.fit(stage, it, offsets));
        if fit.is_some_and(|fit| self.align(stages, slices, (nth_slice + 1, nth_stage + 1), fit)) {
            return true;
        }
        let skipped = !excuses(stage, self.session).is_empty()
            && self.align(stages, slices, (nth_slice, nth_stage + 1), offsets);
        self.untimed.extend(skipped.then_some(stage));
        skipped
    }

    /// The offsets that are left if the slice is the stage's.
    fn fit(&self, stage: &Stage, slice: &Slice, offsets: [i64; 2]) -> Option<[i64; 2]> {
        let narrow = |[low, high]: [i64; 2], bound: &Bound, time: u64| {
            let [early, late] = bound.time.map(|truth| time as i64 - truth as i64);
            let left = [low.max(late - ROUNDING_NS), high.min(early + ROUNDING_NS)];
            (left[0] <= left[1]).then_some(left)
        };
        let ([start, end], unfinished) = (bounds(stage), is_unfinished(stage, self.session));
        let named = stage.name == slice.name || stage.chain_name.as_ref() == Some(&slice.name);
        let same = named
            && stage.kind == slice.kind
            && slice.track.starts_with(&self.track(stage.queue))
            && slice.details.contains_key("unfinished") == unfinished;
        let offsets = narrow(offsets, start, slice.start).filter(|_| same)?;
        if !stage.spans {
            return narrow(offsets, end, slice.end);
        }
        // Its end is in another submission, which has an offset of its own.
        let mut end = end.clone();
        if unfinished {
            end.time = [start.time[0], end.time[1].max(start.time[1])];
        }
        narrow([-self.error, self.error], &end, slice.end).and(Some(offsets))
    }

    fn track(&self, queue: Queue) -> String {
        let role = |family: &sim_driver::Family| match family.flags {
            flags if flags.contains(QueueFlags::GRAPHICS) => "Graphics",
            flags if flags.contains(QueueFlags::COMPUTE) => "Compute",
            _ => "Transfer",
        };
        let (earlier, rest) = self.card.families.split_at(queue.family as usize);
        let alike = earlier.iter().filter(|it| role(it) == role(&rest[0]));
        let index = alike.map(|it| it.queues).sum::<u32>() + queue.index;
        format!("{} {index} ", role(&rest[0]))
    }

    fn describe(&self, stages: &[&Stage], slices: &[&Slice]) -> String {
        let zero = stages.first().map_or(0, |it| bounds(it)[0].time[0]);
        let since = |time: u64| time as i64 - zero as i64;
        let arrow = |here| if here { "->" } else { "  " };
        let mut text = format!(
            "the slices do not fit, given {} ns of error\nstages:\n",
            self.error
        );
        for (index, stage) in stages.iter().enumerate() {
            let [start, end] = bounds(stage).each_ref().map(|it| it.time.map(since));
            let (arrow, excuses) = (
                arrow(index == self.furthest.1),
                excuses(stage, self.session),
            );
            text += &format!("{arrow} {}: {start:?} to {end:?} {excuses:?}\n", stage.name);
        }
        text += "slices:\n";
        for (index, slice) in slices.iter().enumerate() {
            let [start, end] = [slice.start, slice.end].map(since);
            let arrow = arrow(index == self.furthest.0);
            text += &format!(
                "{arrow} {}: {start} to {end} on {}\n",
                slice.name, slice.track
            );
        }
        text
    }
}

/// The stages without a slice.
#[derive(Debug, Default)]
struct Missing {
    counted: u64,
    /// Those that the trace may count, as recorded before the session, but need not.
    optional: u64,
    /// How many each cause could explain.
    explained: BTreeMap<&'static str, u64>,
}

impl Missing {
    fn add(&mut self, stage: &Stage, excuses: Excuses) {
        match stage.hidden {
            true => {
                self.optional +=
                    u64::from(["label", "render_pass", "command_buffer"].contains(&stage.kind))
            }
            false => self.counted += 1,
        }
        for excuse in excuses {
            *self.explained.entry(excuse).or_default() += 1;
        }
    }

    fn check(&self, trace: &Trace) -> Result<(), String> {
        let counts = trace.missing();
        let allowed = |&(name, count): &(&str, u64)| {
            let explained = name
                .strip_prefix("untimed: ")
                .and_then(|it| self.explained.get(it));
            name.starts_with("untimed: ") && count <= explained.unwrap_or(&0) + self.optional
        };
        let total: u64 = counts.iter().map(|(_, count)| count).sum();
        let written = trace.counters.get("stages written").copied().unwrap_or(0);
        let right = counts.iter().all(allowed)
            && (self.counted..=self.counted + self.optional).contains(&total)
            && written == trace.slices.len() as u64;
        let message = || {
            format!(
                "the trace counts {total} in {:?}, but {self:?}",
                trace.counters
            )
        };
        right.then_some(()).ok_or_else(message)
    }
}
