//! What the CPU was doing: the parts of its share, and `record --stacks`.

use std::os::unix::process::CommandExt;
use std::process::Command;

use integration_tests::harness::{Lab, Trace, Traced, built, sql};
use serde_json::Value;
use sim_driver::Card;

use super::{MS, compile, lab_of, lines, prints, record, report, slow_frame};
use crate::{exits, stagelight, traces};

const PLANTS: &str = "./plants.so";
const C: &str = "cc -O2 -shared -fPIC -D_GNU_SOURCE";
const RUST: &str = "rustc -O --edition=2024 --crate-type=cdylib";

/// Counts the samples of each function, by Perfetto's own tables.
const INNERMOST: &str = "select f.name as line from perf_sample s
    join stack_profile_callsite c on c.id = s.callsite_id join stack_profile_frame f on f.id = c.frame_id
    group by f.name order by count(*) desc limit 2";

fn lab_with_plants(compiler: &str) -> Lab {
    let lab = lab_of(Card::discrete());
    let source = if compiler.starts_with("rustc") {
        "plants/plants.rs"
    } else {
        "plants/plants.c"
    };
    compile(&lab, compiler, source, PLANTS);
    lab
}

/// Finds a function of `plants.c` among those of a slow frame or a gap. A busy machine adds others.
#[track_caller]
fn find<'a>(explained: &'a Value, state: &str, name: &str) -> &'a Value {
    let mut functions = explained["functions"].as_array().unwrap().iter();
    let found = functions.find(|it| it["state"] == state && it["function"] == name);
    let found = found.unwrap_or_else(|| panic!("{name} is not {state}: {explained:#}"));
    assert!(found["time_ns"].as_u64().unwrap() > 250 * MS, "{found:#}");
    found
}

fn each_plant_is_named(compiler: &str, namespace: &str) {
    let lab = lab_with_plants(compiler);
    let run = record(&lab, &["--stacks"], &["planted_frames", PLANTS]);
    let report = report(&lab);
    let name = |function| format!("{namespace}{function}");
    for (plant, state, function) in [
        ("spin", "running", "solve_physics"),
        ("sleep", "blocked", "load_level"),
        ("lock", "blocked", "take_scene"),
    ] {
        let found = find(slow_frame(&report, run.fact(plant)), state, &name(function));
        let callers = found["callers"].as_array().unwrap();
        assert_eq!(
            callers[..2],
            [name("update_world"), "plant".into()],
            "{found:#}"
        );
        assert!(callers.contains(&"main".into()), "{found:#}");
        assert_eq!(found["callee"].is_string(), state == "blocked", "{found:#}");
    }
    let holder = find(
        slow_frame(&report, run.fact("lock")),
        "running",
        &name("bake_lights"),
    );
    assert_eq!(holder["other_thread"], "baker");
    let mut hottest = lines(&lab, INNERMOST);
    hottest.sort();
    assert_eq!(hottest, ["bake_lights", "solve_physics"].map(name));
}

#[test]
fn plants_in_c_without_frame_pointers_are_named() {
    each_plant_is_named(&format!("{C} -fomit-frame-pointer"), "");
}

#[test]
fn plants_in_c_with_frame_pointers_are_named() {
    each_plant_is_named(&format!("{C} -fno-omit-frame-pointer"), "");
}

#[test]
fn plants_in_cpp_are_named() {
    each_plant_is_named("c++ -O2 -shared -fPIC -x c++", "engine::");
}

#[test]
fn plants_in_rust_without_frame_pointers_are_named() {
    each_plant_is_named(&format!("{RUST} -Cforce-frame-pointers=no"), "plants::");
}

#[test]
fn plants_in_rust_with_frame_pointers_are_named() {
    each_plant_is_named(
        &format!("{RUST} -Cforce-frame-pointers=yes -Csymbol-mangling-version=v0"),
        "plants::",
    );
}

#[test]
fn without_stacks_the_cpus_share_still_has_its_parts() {
    let lab = lab_with_plants(C);
    let run = record(&lab, &[], &["planted_frames", PLANTS]);
    let report = report(&lab);
    for (plant, expected) in [("spin", 500 * MS), ("sleep", 0), ("lock", 0)] {
        let frame = slow_frame(&report, run.fact(plant));
        let [running, rest] =
            ["running", "not_running"].map(|part| frame["cpu_ns"][part].as_u64().unwrap());
        assert!(running.abs_diff(expected) < 50 * MS, "{frame:#}");
        assert_eq!(frame["spent_ns"]["cpu"], running + rest);
        assert_eq!(
            (&frame["verdict"], &frame["paced"]),
            (&"cpu".into(), &false.into())
        );
    }
    prints(
        &lab,
        0,
        "report trace.pftrace",
        &["overall: starved by the CPU ", " ms, not running\n"],
    );
    assert_eq!(lines(&lab, INNERMOST), [""; 0]);
}

#[test]
fn a_program_that_sleeps_to_keep_its_rate_is_paced() {
    let lab = lab_of(Card::discrete());
    // With so many frames the rate is measured over spans, which a busy machine does not upset.
    record(&lab, &[], &["limited", "50"]);
    let table = prints(
        &lab,
        0,
        "report trace.pftrace --slow 50ms",
        &["overall: paced "],
    );
    assert!(table.matches(" paced ").count() > 1, "{table}");
    assert_eq!(report(&lab)["frames"][0]["verdict"], "cpu");
}

#[test]
fn the_longest_gaps_of_a_program_without_frames_are_explained() {
    let lab = lab_with_plants(C);
    record(&lab, &["--stacks"], &["planted_gaps", PLANTS]);
    let mut gaps = report(&lab)["idle_gaps"].as_array().unwrap().clone();
    gaps.sort_by_key(|gap| gap["start_ns"].as_u64());
    assert_eq!(gaps.len(), 3);
    find(&gaps[0], "running", "solve_physics");
    find(&gaps[1], "blocked", "load_level");
    find(&gaps[2], "blocked", "take_scene");
    let parts = [
        "Longest idle gaps · workload",
        "blocked in nanosleep ← load_level ← update_world ",
        " on thread \"baker\" ",
    ];
    prints(&lab, 0, "report trace.pftrace", &parts);
    let blocked = "select distinct s.name as line from thread_slice s
        where is_main_thread and extract_arg(arg_set_id, 'debug.stack') like '%load_level%'";
    assert_eq!(
        lines(
            &lab,
            &format!("include perfetto module slices.with_context; {blocked}")
        ),
        ["blocked"]
    );
}

#[test]
fn stacks_join_a_trace_of_traceds() {
    let lab = lab_with_plants(C);
    let _traced = Traced::start(&lab);
    let run = record(&lab, &["--stacks", "--system"], &["planted_frames", PLANTS]);
    find(
        slow_frame(&report(&lab), run.fact("sleep")),
        "blocked",
        "load_level",
    );
    assert!(lines(&lab, INNERMOST).contains(&"solve_physics".into()));
    assert_eq!(traces(&lab), ["trace.pftrace"]);
}

#[test]
fn a_flight_recorders_save_has_the_stacks_of_its_slow_frame() {
    let lab = lab_with_plants(C);
    let flags = ["--stacks", "--keep-last", "200ms", "--slow-frame", "400ms"];
    let script = r#"sleep 2; exec "$0" planted_frames "$1""#;
    let run = exits(
        0,
        lab.record(&flags, &["sh", "-c", script, &built("workload"), PLANTS]),
    );
    let saved = "trace.slow-frame-1.pftrace";
    let report = stagelight(&lab, 0, &format!("report {saved} --format json")).stdout;
    find(
        slow_frame(&serde_json::from_str(&report).unwrap(), run.fact("spin")),
        "running",
        "solve_physics",
    );
    // The last file has lost the packets that first named the functions.
    for name in [saved, "trace.pftrace"] {
        let hottest = sql(&Trace::load(&lab.path(name)).path, &[INNERMOST]).remove(0);
        assert!(
            ["solve_physics", "bake_lights"].contains(&hottest[0]["line"].as_str().unwrap()),
            "{hottest:?}"
        );
    }
}

#[test]
fn stacks_alone_make_no_trace() {
    let lab = lab_of(Card::discrete());
    exits(2, lab.record(&["--stacks"], &["sleep", "0.1"])).assert_says("no process used Vulkan");
    assert_eq!(traces(&lab), [""; 0]);
}

/// Has the kernel refuse `perf_event_open` to the command, as Docker does.
fn forbid_sampling(mut command: Command) -> Command {
    let step = |code: u32, jt, jf, k| libc::sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0),
        step(
            libc::BPF_JMP | libc::BPF_JEQ,
            0,
            1,
            libc::SYS_perf_event_open as u32,
        ),
        step(
            libc::BPF_RET,
            0,
            0,
            libc::SECCOMP_RET_ERRNO | libc::EPERM as u32,
        ),
        step(libc::BPF_RET, 0, 0, libc::SECCOMP_RET_ALLOW),
    ];
    // SAFETY: the child makes two system calls, with a filter that outlives them.
    unsafe {
        command.pre_exec(move || {
            let filter = libc::sock_fprog {
                len: steps.len() as u16,
                filter: steps.as_mut_ptr(),
            };
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            libc::prctl(
                libc::PR_SET_SECCOMP,
                libc::SECCOMP_MODE_FILTER,
                &raw const filter,
            );
            Ok(())
        })
    };
    command
}

#[test]
fn a_kernel_that_forbids_sampling_is_explained_before_the_program_starts() {
    let lab = lab_of(Card::discrete());
    let refused = exits(
        2,
        forbid_sampling(lab.record(&["--stacks"], &["touch", "started"])),
    );
    refused.assert_says("cannot sample stacks: perf_event_open is forbidden");
    refused.assert_says("--cap-add PERFMON");
    assert!(!lab.path("started").exists());
    let doctor = exits(
        0,
        forbid_sampling(lab.bare(&[&built("stagelight"), "doctor"])),
    );
    assert!(
        doctor.stdout.contains("`record --stacks` cannot sample"),
        "{doctor}"
    );
    prints(
        &lab,
        0,
        "doctor",
        &["ok stacks `record --stacks` may sample"],
    );
}
