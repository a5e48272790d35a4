//! What `record --stacks` adds to the CPU time of a program.

use integration_tests::harness::{Driver, built};

use crate::contender::{Contender, PASS, simulated, succeed};
use crate::sample::{Turns, heading, row};
use crate::whole::{on_chosen_driver, real};

pub fn stacks() {
    let sampled = [
        Contender::Flags("--stacks"),
        Contender::Flags("--stacks --stack-rate 4999"),
    ];
    let all = [PASS, sampled[0], sampled[1]];
    heading(
        "The program's CPU time, over that under plain `record`",
        sampled.map(Contender::name),
    );
    let cost = built("cost");
    let (name, lab) = real(Driver::Lavapipe, "Debian's lavapipe");
    let simulated = simulated();
    let programs = [
        (
            "one busy thread with a deep stack",
            &simulated,
            &[&*cost, "busy_frames"][..],
            false,
        ),
        (&*name, &lab, &[&cost, "frames", "30", "1000"], true),
    ];
    for (title, lab, program, is_real) in programs {
        let turns = Turns::take(31, &all, |who| {
            let command = who.command(lab, program);
            succeed(if is_real {
                on_chosen_driver(command)
            } else {
                command
            })
            .fact::<f64>("cpu_ms")
        });
        let time = |who| turns.of(who, |&it| it);
        row(
            title,
            sampled.map(|who| time(who).over(&time(PASS)).show(3)),
        );
    }
}
