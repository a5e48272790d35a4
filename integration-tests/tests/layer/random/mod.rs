//! Random programs on the simulated driver, each trace judged against what the driver really ran.
//!
//! | variable | meaning |
//! |---|---|
//! | `STAGELIGHT_RANDOM_PROGRAMS` | How many programs each test plays on each card |
//! | `STAGELIGHT_RANDOM_SEED` | The seed of the first. The others count up from it |

mod counters;
mod dice;
mod generate;
mod oracle;
#[path = "../../../workloads/workload/random/program.rs"]
mod program;
mod trial;

use std::ops::Range;

use ash::vk::QueueFlags;
use sim_driver::{Card, Extension, Family};
use xxhash_rust::xxh64::xxh64;

use dice::Dice;
use oracle::{Level, Session};
use trial::Trial;

const PROGRAMS_PER_PROCESS: u64 = 200;

fn cards() -> [Card; 4] {
    // With one queue to a family, simultaneous-use buffers are timed from within.
    let mut narrow = Card::discrete().without(Extension::CALIBRATION);
    narrow.name = "Sim Narrow".into();
    narrow.families.iter_mut().for_each(|it| it.queues = 1);
    narrow.families[1].timestamp_valid_bits = 48;
    narrow.families[3] = Family::new(QueueFlags::COMPUTE | QueueFlags::TRANSFER, 1, 0);
    // Its counter wraps a tenth of a second in.
    let wrapping = Card {
        start_ticks: (1 << 36) - 2_000_000,
        ..Card::integrated()
    };
    [wrapping, Card::discrete(), narrow, Card::minimal()]
}

/// Runs `trial` with each card and the seeds of each process.
fn campaign(trial: impl Fn(&Card, Range<u64>) -> Result<usize, String>) {
    let number = |name, default| std::env::var(name).map_or(default, |it| it.parse().expect(name));
    let first = number("STAGELIGHT_RANDOM_SEED", 0);
    let end = first + number("STAGELIGHT_RANDOM_PROGRAMS", PROGRAMS_PER_PROCESS);
    let mut slices = 0;
    for start in (first..end).step_by(PROGRAMS_PER_PROCESS as usize) {
        let count = PROGRAMS_PER_PROCESS.min(end - start);
        for card in cards() {
            slices += trial(&card, start..start + count).unwrap_or_else(|failure| {
                panic!(
                    "on {}, with STAGELIGHT_RANDOM_SEED={start} \
                     STAGELIGHT_RANDOM_PROGRAMS={count}: {failure}",
                    card.name
                )
            });
        }
    }
    println!(
        "{slices} slices of {} programs on each card are right",
        end - first
    );
}

fn dice_for(card: &Card, seeds: &Range<u64>) -> Dice {
    Dice::new(xxh64(card.name.as_bytes(), seeds.start))
}

/// Where a failure names no program, it halves the seeds until one does.
fn record(card: &Card, seeds: Range<u64>, level: Level) -> Result<usize, String> {
    let (trial, _) = Trial::new(card, seeds.clone(), 1);
    trial.record(level, &[]).or_else(|failure| {
        let middle = seeds.start.midpoint(seeds.end);
        if failure.step.is_none() && middle > seeds.start {
            record(card, seeds.start..middle, level)?;
            record(card, middle..seeds.end, level)?;
        }
        Err(trial.explain(&failure))
    })
}

#[test]
fn the_submit_level_times_each_primary_once_and_exactly() {
    campaign(|card, seeds| record(card, seeds, Level::Submit));
}

#[test]
fn the_pass_level_times_each_stage_once_exactly_and_with_the_fewest_timestamps() {
    campaign(|card, seeds| record(card, seeds, Level::Pass));
}

#[test]
fn the_draw_level_times_each_stage_once_exactly_and_with_the_fewest_timestamps() {
    campaign(|card, seeds| record(card, seeds, Level::Draw));
}

#[test]
fn times_are_as_exact_when_the_host_reads_them_as_when_the_gpu_copies_them() {
    let one_queue = Card::integrated().with(&[Extension::BufferMarker]);
    let without_host_reset = one_queue.clone().without(&[Extension::HostQueryReset]);
    let readouts = |card, flags| {
        let (trial, _) = Trial::new(card, 0..PROGRAMS_PER_PROCESS, 1);
        let verdict = trial.record(Level::Pass, flags);
        verdict.unwrap_or_else(|failure| panic!("{}", trial.explain(&failure)));
        trial.readouts()
    };
    let [read, copied] = readouts(&one_queue, &[]);
    assert!(read > 50 && copied > 50, "{read} read, {copied} copied");
    assert_eq!(
        readouts(&one_queue, &["--hang-markers"]),
        [0, read + copied]
    );
    assert!(matches!(readouts(&without_host_reset, &[]), [0, (100..)]));
}

#[test]
fn counters_are_whole_or_absent_at_each_boundary() {
    campaign(|card, seeds| {
        let mut card = card.clone();
        card.mixes_counter_pools = card.families.len() > 1;
        // Each card takes another boundary, and other seeds move them round.
        let turn = cards().iter().position(|it| it.name == card.name).unwrap();
        let turn = turn + (seeds.start / PROGRAMS_PER_PROCESS) as usize;
        let boundary = ["frame", "pass", "draw"][turn % 3];
        let (trial, _) = Trial::new(&card, seeds, 1);
        let verdict = trial
            .count(boundary)
            .and_then(|it| counters::judge(&card, boundary, &it));
        verdict.map_err(|it| format!("at the boundary {boundary}: {}", trial.explain(&it)))
    });
}

#[test]
fn sessions_that_come_go_and_overlap_each_get_what_ran_during_them() {
    campaign(|card, seeds| {
        let mut dice = dice_for(card, &seeds);
        let (mut trial, ends) = Trial::new(card, seeds, 5);
        // Buffers recorded at each level and at none come to execute and follow one another.
        let session = |level, steps| Session { level, steps };
        let mut sessions = vec![
            session(Level::Draw, ends[0] + 1..ends[1] + 1),
            session(Level::Pass, ends[2] + 1..ends[3] + 1),
        ];
        let (first, length) = (ends[4] + 1, trial.steps() - ends[4] - 1);
        for level in [Level::Draw, Level::Pass, dice.pick(&Level::ALL)] {
            let start = first + dice.below(length);
            let end = start + 1 + dice.below(length);
            sessions.push(session(level, start..end.min(trial.steps())));
        }
        trial.attach(&sessions).map_err(|it| trial.explain(&it))
    });
}

#[test]
fn a_session_may_start_or_stop_at_any_moment() {
    campaign(|card, seeds| {
        let mut dice = dice_for(card, &seeds);
        let (mut trial, ends) = Trial::new(card, seeds, 1);
        let (first, length) = (ends[0] + 1, trial.steps() - ends[0] - 1);
        let start = first + dice.below(length);
        let window = start..trial.steps().min(start + 500);
        let (level, starts) = (dice.pick(&Level::ALL), dice.percent(50));
        trial
            .race(level, window, starts)
            .map_err(|it| trial.explain(&it))
    });
}
