//! The cost of each kind of call on the program's thread, on the simulated driver.

use integration_tests::harness::{Counts, Finished, built, callgrind};

use crate::contender::Contender::{Floor, Idle, NoLayer, Peer};
use crate::contender::{ALL, PASS, simulated};
use crate::sample::{Sample, Turns, heading, row};

const SECTIONS: [(&str, &str); 9] = [
    ("state", "state or bind command"),
    ("draw", "draw in a pass"),
    ("stage", "pipeline bind and dispatch"),
    ("create", "image view created"),
    ("name", "object named"),
    ("allocate", "memory allocated"),
    ("shader", "KiB of shader code"),
    ("submit", "submit"),
    ("fenced submit", "submit with a fence"),
];

/// For one call, in the section's median round.
fn nanoseconds(run: &Finished, section: &str) -> f64 {
    let rounds = run.facts::<(String, f64, f64)>("section").into_iter();
    let rounds = rounds.filter(|(name, ..)| name == section);
    Sample(rounds.map(|(_, calls, taken)| taken / calls).collect()).median()
}

pub fn times() {
    let (lab, program) = (simulated(), [&built("cost"), "calls", "31"]);
    let turns = Turns::take(9, &ALL, |it| it.run(&lab, &program));
    let time = |who, section| turns.of(who, |run| nanoseconds(run, section));
    let added = |who, section| time(who, section).minus(&time(NoLayer, section));

    let names = ALL.map(|it| it.name());
    heading(
        "Nanoseconds for each call with no layer, and what the others add",
        names,
    );
    for (section, title) in SECTIONS {
        let cell = |who| match who {
            NoLayer => time(who, section),
            _ => added(who, section),
        };
        let decimals = usize::from(time(NoLayer, section).median() < 30.0);
        row(title, ALL.map(|who| cell(who).show(decimals)));
    }

    heading(
        "What we add",
        ["over what the peer adds", "beyond the floor, in ns"],
    );
    for (title, who, section) in [
        ("draw, idle", Idle, "draw"),
        ("draw, pass", PASS, "draw"),
        ("dispatch, pass", PASS, "stage"),
        ("submit, pass", PASS, "submit"),
        ("submit with a fence, pass", PASS, "fenced submit"),
    ] {
        let (ours, theirs) = (added(who, section), added(Peer, section));
        let share = match theirs.0.iter().all(|&it| it > 0.0) {
            true => ours.over(&theirs).show(2),
            false => "the peer's is lost in noise".into(),
        };
        let beyond = time(who, section).minus(&time(Floor, section));
        row(title, [share, beyond.show(1)]);
    }
}

pub fn counts() {
    let (lab, program) = (simulated(), [&built("cost"), "calls", "4", "300"]);
    let all = ALL.map(|who| callgrind(&lab, |words| who.command(&lab, words), &program));
    let table = |title, cell: &dyn Fn(&Counts, &Counts) -> String| {
        heading(title, ALL[1..].iter().map(|it| it.name()));
        for (section, title) in SECTIONS {
            let cells = all[1..]
                .iter()
                .map(|it| cell(&it[section], &all[0][section]));
            row(title, cells);
        }
    };
    table(
        "Instructions added to each call, with the driver's",
        &|it, bare| format!("{:.0}", it.all_instructions - bare.all_instructions),
    );
    table(
        "The layer's own instructions / atomic operations / allocations",
        &|it, _| {
            format!(
                "{:.0} / {:.1} / {:.1}",
                it.instructions, it.atomics, it.allocations
            )
        },
    );
}

pub fn threads() {
    let (lab, program) = (simulated(), [&built("cost"), "two_threads"]);
    let turns = Turns::take(5, &ALL, |it| it.run(&lab, &program).fact::<f64>("speed-up"));
    heading("Two recording threads over one", ALL.map(|it| it.name()));
    row("speed", ALL.map(|who| turns.of(who, |&it| it).show(2)));
}
