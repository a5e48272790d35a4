//! How often `compare`, `--init` and `diff` are right on real runs of the bundled example and of
//! Godot, on lavapipe 26.2. An argument picks one of the two.

use std::fs;
use std::process::Output;
use std::time::Instant;

use integration_tests::harness::{Display, Driver, Lab, built, foreign_launcher, tool};

const TRIALS: usize = 10;
const UNCHANGED_RUNS: usize = 20;

struct Program {
    name: &'static str,
    /// Returns the shell command that does this percentage of the stage's usual work.
    command: fn(u32) -> String,
    stage: &'static str,
}

const PROGRAMS: [Program; 2] = [
    Program {
        name: "example",
        command: |work| format!("{} example 50 {work}", built("workload")),
        stage: "blur",
    },
    Program {
        name: "godot",
        command: |work| {
            let launcher = foreign_launcher(&tool("godot")).join(" ");
            let godot = tool("godot/usr/bin/godot").display().to_string();
            let project = concat!(env!("CARGO_MANIFEST_DIR"), "/programs/godot");
            format!(
                "FRAMES=40 SHADER_LOOPS={} {launcher} {godot} --path {project} --script scene.gd \
                 --audio-driver Dummy --display-driver x11 --fixed-fps 60 --verbose",
                10 * work
            )
        },
        stage: "Render Opaque Pass*",
    },
];

struct Bench {
    lab: Lab,
    display: Display,
}

impl Bench {
    fn stagelight(&self, arguments: &[&str]) -> Output {
        let mut command = self.lab.command(built("stagelight"));
        command.args(arguments).env("DISPLAY", &self.display.name);
        let output = command.output().unwrap();
        assert_ne!(output.status.code(), Some(2), "{output:?}");
        output
    }

    fn unchanged_runs(&self, program: &Program) {
        let command = (program.command)(100);
        let runs = Vec::from_iter((0..UNCHANGED_RUNS + 3).map(|run| format!("{run}.pftrace")));
        let runs = Vec::from_iter(runs.iter().map(String::as_str));
        for run in &runs {
            self.stagelight(&["record", "-o", run, "--", "sh", "-c", &command]);
        }
        let (known, others) = runs.split_at(3);
        // The first run has filled the shader caches.
        for known in [&known[..1], &known[2..], known] {
            let rules = self.stagelight(&[&["check", "--init"], known].concat());
            fs::write(self.lab.path("rules"), rules.stdout).unwrap();
            let check = |run: &&&str| self.stagelight(&["check", run, "--rules", "rules"]);
            let passed = others.iter().filter(|run| check(run).status.success());
            let passed = passed.count();
            println!("  --init from {known:?}: {passed} of {UNCHANGED_RUNS} unchanged runs pass");
        }
        let is_quiet = |pair: &&[&str]| {
            let table = self.stagelight(&["diff", pair[0], pair[1]]).stdout;
            String::from_utf8_lossy(&table).contains("0 slower, 0 faster")
        };
        let quiet = runs[2..].windows(2).filter(is_quiet).count();
        println!("  diff, one against one: {quiet} of {UNCHANGED_RUNS} call no stage changed");
    }

    fn compare(&self, program: &Program, work: u32) {
        let rules = format!(
            "[[rule]]\nstage = '{}'\nregression.max = '10%'",
            program.stage
        );
        fs::write(self.lab.path("rules"), rules).unwrap();
        let [old, new] = [100, work].map(program.command);
        let start = Instant::now();
        let (mut by_status, mut runs) = ([0; 4], Vec::new());
        for _ in 0..TRIALS {
            let output =
                self.stagelight(&["compare", "--rules=rules", "--old", &old, "--new", &new]);
            by_status[output.status.code().unwrap() as usize] += 1;
            runs.push(
                String::from_utf8_lossy(&output.stderr)
                    .matches("of each build")
                    .count(),
            );
        }
        runs.sort_unstable();
        let [passed, failed, _, undecided] = by_status;
        println!(
            "  compare with {work}% of the work: {passed} pass, {failed} fail, {undecided} undecided, \
             after {runs:?} runs of each, in {:.0} s each",
            start.elapsed().as_secs_f64() / TRIALS as f64
        );
    }
}

fn main() {
    let chosen = std::env::args().nth(1).filter(|it| !it.starts_with('-'));
    for program in PROGRAMS {
        if chosen.as_ref().is_some_and(|name| name != program.name) {
            continue;
        }
        let lab = Lab::on(Driver::NewLavapipe).with_validation(false);
        let display = Display::start(&lab);
        let bench = Bench { lab, display };
        println!("{}", program.name);
        bench.unchanged_runs(&program);
        for work in [100, 125] {
            bench.compare(&program, work);
        }
    }
}
