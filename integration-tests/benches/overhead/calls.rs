//! The cost of each kind of call on the program's thread, on the simulated driver.

use integration_tests::harness::{Counts, Finished, built, callgrind};

use crate::contender::Contender::{Floor, Idle, NoLayer, Peer};
use crate::contender::{ALL, PASS, simulated};
use crate::sample::{Turns, heading, row};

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

/// For one call, in the round that other programs have disturbed least. The first fill caches.
fn nanoseconds(run: &Finished, section: &str) -> f64 {
    let rounds = run.facts::<(String, f64, f64)>("section").into_iter();
    let rounds = rounds.filter(|(name, ..)| name == section);
    (rounds.map(|(_, calls, taken)| taken / calls)).fold(f64::MAX, f64::min)
}

pub fn times() {
    let (lab, program) = (simulated(), [&built("cost"), "calls", "25"]);
    let turns = Turns::take(25, &ALL, |it| it.run(&lab, &program));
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

    // On a shared machine whole runs are slow or fast, which hides differences this small.
    let best = |who, section| time(who, section).least();
    heading("The same, between each one's best run", names);
    for (section, title) in SECTIONS {
        let cell = |who| match who {
            NoLayer => best(who, section),
            _ => best(who, section) - best(NoLayer, section),
        };
        row(title, ALL.map(|who| format!("{:.1}", cell(who))));
    }

    let columns = ["over what the peer adds", "beyond the floor, in ns"];
    heading("What we add, between best runs", columns);
    for (title, who, section) in [
        ("draw, idle", Idle, "draw"),
        ("draw, pass", PASS, "draw"),
        ("dispatch, pass", PASS, "stage"),
        ("submit, pass", PASS, "submit"),
        ("submit with a fence, pass", PASS, "fenced submit"),
    ] {
        let [ours, theirs, floor, none] = [who, Peer, Floor, NoLayer].map(|it| best(it, section));
        let share = (ours - none) / (theirs - none);
        row(
            title,
            [format!("{share:.2}"), format!("{:.1}", ours - floor)],
        );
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
