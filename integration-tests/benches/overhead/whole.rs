//! Frames, other people's programs, and start-up.

use std::process::Command;
use std::time::Instant;

use integration_tests::harness::{Display, Driver, Finished, Lab, built, tool};

use crate::contender::Contender::{self, Floor, Idle, NoLayer, Peer};
use crate::contender::{ALL, PASS, simulated, succeed};
use crate::sample::{Turns, heading, row};

const OTHER_DRIVER: &str = "STAGELIGHT_BENCH_DRIVER_FILES";

/// The driver's name, and a lab for it.
pub fn real(software: Driver, name: &str) -> (String, Lab) {
    let name = std::env::var(OTHER_DRIVER).unwrap_or(name.into());
    (name, Lab::on(software).with_validation(false))
}

pub fn on_chosen_driver(mut command: Command) -> Command {
    if let Some(manifest) = std::env::var_os(OTHER_DRIVER) {
        command.env("VK_DRIVER_FILES", &manifest);
        command.env("VK_ICD_FILENAMES", &manifest);
    }
    command
}

fn ratios(title: &str, turns: &Turns<f64>, all: &[Contender], base: Contender) {
    let time = |who| turns.of(who, |&it| it);
    let cell = |&who| match who == base {
        true => format!("{} ms", time(who).show(2)),
        false => time(who).over(&time(base)).show(3),
    };
    row(title, all.iter().map(cell));
}

pub fn frames() {
    heading("Frame time, over the floor's", ALL.map(|it| it.name()));
    let (lab, cost) = (simulated(), built("cost"));
    let frame = |who: Contender| who.run(&lab, &[&cost, "frames", "60", "1000"]).fact("ms");
    ratios(
        "simulated driver",
        &Turns::take(9, &ALL, frame),
        &ALL,
        Floor,
    );
    let (name, lab) = real(Driver::Lavapipe, "Debian's lavapipe");
    let program = [&cost, "frames", "30", "1000"];
    let frame = |who: Contender| succeed(on_chosen_driver(who.command(&lab, &program))).fact("ms");
    ratios(&name, &Turns::take(15, &ALL, frame), &ALL, Floor);
}

/// The number that follows `key` in what a program printed last.
fn number_after(run: &Finished, key: &str) -> f64 {
    let (_, rest) = (run.stdout.rsplit_once(key)).unwrap_or_else(|| panic!("no {key}: {run}"));
    rest.split([' ', ',', '\n'])
        .find_map(|it| it.parse().ok())
        .unwrap()
}

pub fn programs() {
    // Nobody has put timestamps into these by hand.
    let all: Vec<_> = ALL.into_iter().filter(|&it| it != Floor).collect();
    heading(
        "Time for a frame or a token, over that with no layer",
        all.iter().map(|it| it.name()),
    );
    let compare = |title: &str,
                   all: &[Contender],
                   lab: &Lab,
                   program: &[&str],
                   ms: fn(&Finished, f64) -> f64| {
        let display = Display::start(lab);
        let turns = Turns::take(7, all, |who| {
            let mut command = on_chosen_driver(who.command(lab, program));
            command.envs([
                ("DISPLAY", display.name.as_str()),
                ("GGML_VK_VISIBLE_DEVICES", "0"),
                ("GALLIUM_DRIVER", "zink"),
                ("LIBGL_ALWAYS_SOFTWARE", "1"),
            ]);
            let start = Instant::now();
            ms(&succeed(command), start.elapsed().as_secs_f64() * 1e3)
        });
        ratios(title, &turns, all, NoLayer);
    };

    let (name, lab) = real(Driver::Lavapipe, "Debian's lavapipe");
    let cube = ["vkcube", "--c", "500"];
    compare(&format!("vkcube, {name}"), &all, &lab, &cube, |_, ms| {
        ms / 500.0
    });
    let glmark2 = ["glmark2", "--benchmark", "ideas:duration=1"];
    compare(
        &format!("glmark2 on Zink, {name}"),
        &all,
        &lab,
        &glmark2,
        |run, _| number_after(run, "FrameTime:"),
    );
    let (name, lab) = real(Driver::NewLavapipe, "lavapipe 26.2");
    let [llama, model] =
        ["llama/bin/llama-bench", "tiny.gguf"].map(|it| tool(it).display().to_string());
    let options = "-ngl 99 -p 0 -n 64 -r 3 -t 1 -o json".split(' ');
    let llama: Vec<_> = [&llama, "-m", &model].into_iter().chain(options).collect();
    // Under Debian's build of the peer, it cannot create its device.
    let (_peer, others) = all.split_last().unwrap();
    compare(
        &format!("llama.cpp, {name}"),
        others,
        &lab,
        &llama,
        |run, _| 1e3 / number_after(run, r#""avg_ts":"#),
    );
}

pub fn start_up() {
    let (lab, all) = (simulated(), [NoLayer, Idle, PASS, Peer]);
    let program = [&built("cost"), "start_up"];
    let turns = Turns::take(31, &all, |who| who.run(&lab, &program).fact::<f64>("ms"));
    let time = |who| turns.of(who, |&it| it);
    heading("Start-up", all[1..].iter().map(|it| it.name()));
    let added = all[1..]
        .iter()
        .map(|&who| time(who).minus(&time(NoLayer)).show(1));
    row("ms added to creating an instance and a device", added);
}
