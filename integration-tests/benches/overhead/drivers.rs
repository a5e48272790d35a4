//! What a frame costs the program's thread and the GPU on a real driver.

use integration_tests::harness::{
    CommandStream, Driver, Finished, Lab, MesaDriver, PacketCounts, built,
};

use crate::contender::Contender::{self, Floor, Idle, NoLayer, Peer};
use crate::contender::{ALL, PASS, succeed};
use crate::sample::{Sample, Turns, heading, row};
use crate::whole::{on_chosen_driver, real};

const CONTENDERS: [Contender; 5] = [NoLayer, Floor, Idle, PASS, Peer];

/// Each has its title, its workload, and whether its submit has a fence.
const FRAMES: [(&str, &str, &str); 5] = [
    ("one primary, no fence", "one_primary", "unfenced"),
    ("one primary", "one_primary", "fenced"),
    ("20 primaries", "twenty_primaries", "fenced"),
    ("a pass of 100 secondaries", "secondaries", "fenced"),
    ("2,000 draws and 50 dispatches", "game_frame", "fenced"),
];

pub fn radv() {
    let lab = Lab::on(Driver::Mesa(MesaDriver::Radv)).with_validation(false);
    gpu_work(&lab);
    cpu_times("RADV", "400", |who, program| who.run(&lab, program));
}

pub fn lavapipe() {
    let (name, lab) = real(Driver::NewLavapipe, "lavapipe 26.2");
    cpu_times(&name, "40", |who, program| {
        succeed(on_chosen_driver(who.command(&lab, program)))
    });
}

fn gpu_work(lab: &Lab) {
    heading(
        "RADV's dispatches / waits / cache flushes / end-of-pipe writes in a frame",
        ALL.map(Contender::name),
    );
    for (title, workload, _) in &FRAMES[1..] {
        let cell = |who: Contender| {
            // The difference leaves out what the driver submits once.
            let [first, both] = ["1", "2"].map(|frames| {
                let mut command = who.command(lab, &[&built("cost"), workload, frames]);
                command.envs([CommandStream::DUMP]);
                let PacketCounts {
                    dispatches,
                    waits,
                    cache_flushes,
                    end_of_pipe_writes,
                } = CommandStream::of(&succeed(command)).counts;
                [dispatches, waits, cache_flushes, end_of_pipe_writes]
            });
            let counts = [0, 1, 2, 3].map(|index| (both[index] - first[index]).to_string());
            counts.join(" / ")
        };
        row(title, ALL.map(cell));
    }
}

/// Returns the median of a run's frames.
fn microseconds(run: &Finished, section: &str) -> f64 {
    let frames = run.facts::<(String, f64, f64)>("section").into_iter();
    let frames = frames.filter(|(name, ..)| name == section);
    Sample(frames.map(|(_, _, taken)| taken / 1e3).collect()).median()
}

fn cpu_times(driver: &str, frames: &str, run: impl Fn(Contender, &[&str]) -> Finished) {
    let ratios = [
        "pass over floor",
        "pass beyond floor, over what the peer adds",
    ];
    heading(
        &format!("Microseconds of the program's thread on {driver}, in each one's best run"),
        CONTENDERS.map(Contender::name).into_iter().chain(ratios),
    );
    for (title, workload, fence) in FRAMES {
        let program = [&built("cost"), workload, frames, fence];
        let turns = Turns::take(11, &CONTENDERS, |who| {
            let run = run(who, &program);
            ["record", "submit"].map(|section| microseconds(&run, section))
        });
        for (part, sections) in [("recording", 0..1), ("submit", 1..2), ("both", 0..2)] {
            let figure = |times: &[f64; 2]| times[sections.clone()].iter().sum();
            let times @ [none, floor, _, ours, peer] =
                CONTENDERS.map(|who| turns.of(who, figure).least());
            let ratios = [ours / floor, (ours - floor) / (peer - none)];
            let cells = times.map(|time| format!("{time:.1}")).into_iter();
            let cells = cells.chain(ratios.map(|ratio| format!("{ratio:.2}")));
            row(&format!("{title}: {part}"), cells);
        }
    }
}
