//! The queries in `examples/sql/`, against the simulated driver's costs, or else against the same
//! figure worked out here from the trace's slices.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use integration_tests::harness::{Lab, Running, Slice, Trace, built, sql};
use serde_json::{Value, json};
use sim_driver::{Card, cost};

use super::stand_ins;

const FRAMES: u64 = 8;
const TICK_NS: u64 = 10;
const SHADOWS: u64 = cost::BEGIN_PASS + cost::draw(30) + cost::END_PASS;
const FORWARD: u64 = cost::BEGIN_PASS + cost::draw(60) + cost::END_PASS;
const SCENE: u64 = cost::dispatch(4) + 2 * cost::BARRIER + FORWARD;
const FRAME: u64 = SHADOWS + cost::BARRIER + SCENE;

const QUERIES: [(&str, &str); 7] = [
    (
        "self",
        include_str!("../../../../examples/sql/self-time.sql"),
    ),
    (
        "frames",
        include_str!("../../../../examples/sql/frames.sql"),
    ),
    (
        "latency",
        include_str!("../../../../examples/sql/latency.sql"),
    ),
    ("idle", include_str!("../../../../examples/sql/idle.sql")),
    ("calls", include_str!("../../../../examples/sql/calls.sql")),
    ("missing", MISSING),
    (
        "presents",
        "select dur from slice where name = 'vkQueuePresentKHR'",
    ),
];
const MISSING: &str = include_str!("../../../../examples/sql/missing.sql");

/// Two games at once, whose frames have the same numbers.
static GAMES: LazyLock<Games> = LazyLock::new(|| {
    let lab = stand_ins::lab();
    let both = ["sh", "-c", "$0 & $0 && wait $!", &built("game")];
    let (_, trace) = lab.recorded(&[], &both);
    let tables = sql(&trace.path, &QUERIES.map(|it| it.1));
    let tables = QUERIES.iter().map(|it| it.0).zip(tables).collect();
    Games { trace, tables }
});

struct Games {
    trace: Trace,
    tables: BTreeMap<&'static str, Vec<Value>>,
}

impl Games {
    /// The primary command buffers of each queue.
    fn queues(&self) -> BTreeMap<&str, Vec<&Slice>> {
        let mut queues = BTreeMap::<_, Vec<_>>::new();
        for it in &self.trace.slices {
            if it.kind == "command_buffer" && it.name != "step" {
                queues.entry(&*it.track).or_default().push(it);
            }
        }
        assert_eq!(queues.len(), 4);
        queues
    }

    fn submitted(&self, buffer: &Slice) -> u64 {
        let mut submits = self.trace.submits.iter();
        let submit = submits.find(|it| it.submission == buffer.submission);
        submit.unwrap().time
    }
}

/// As the harness gives it, where a whole number has no fraction.
fn ms(nanoseconds: f64) -> Value {
    (nanoseconds / 1e6).to_string().parse().unwrap()
}

fn ticks_in_ms(ticks: u64) -> Value {
    ms((ticks * TICK_NS) as f64)
}

#[test]
fn self_time_leaves_out_the_stages_inside() {
    let particles = cost::dispatch((1..=FRAMES).map(|frame| 10 * frame).sum());
    let each_frame = |kind, name, own, total| (kind, name, FRAMES, FRAMES * own, FRAMES * total);
    let presentable = 3 * cost::BARRIER;
    let stages = [
        ("dispatch", "particles", FRAMES, particles, particles),
        each_frame("render_pass", "forward", FORWARD, FORWARD),
        each_frame("render_pass", "sun depth", SHADOWS, SHADOWS),
        each_frame("dispatch", "cull", cost::dispatch(4), cost::dispatch(4)),
        each_frame("label", "scene", 2 * cost::BARRIER, SCENE),
        each_frame("command_buffer", "frame", cost::BARRIER, FRAME),
        (
            "command_buffer",
            "make presentable",
            3,
            presentable,
            presentable,
        ),
        ("command_buffer", "physics", FRAMES, 0, particles),
        ("command_buffer", "step", FRAMES, 0, particles),
        each_frame("label", "shadow map", 0, SHADOWS),
    ];
    let mut expected = Vec::new();
    for (kind, name, count, own, total) in stages {
        for queue in GAMES.queues().into_keys() {
            if GAMES.trace.named(name).iter().any(|it| it.track == queue) {
                let row = json!({ "queue": queue, "kind": kind, "name": name, "count": count,
                    "self_ms": ticks_in_ms(own), "total_ms": ticks_in_ms(total) });
                expected.push(((std::cmp::Reverse(own), queue, name), row));
            }
        }
    }
    expected.sort_by_key(|it| it.0);
    let expected = Vec::from_iter(expected.into_iter().map(|it| it.1));
    assert_eq!(GAMES.tables["self"], expected);
}

#[test]
fn frames_have_their_time_and_each_queues_work() {
    let mut expected = Vec::new();
    for frame in 1..=FRAMES {
        for (queue, buffers) in GAMES.queues() {
            let own = GAMES.trace.frames.iter();
            let mut own = own.filter(|it| it.pid == buffers[0].pid);
            let whole = own.nth(frame as usize - 1).unwrap().duration();
            let preparing = buffers.iter().filter(|it| it.name == "make presentable");
            let submission = |it: &&&Slice| it.name == "frame";
            let work = match buffers.iter().filter(submission).nth(frame as usize - 1) {
                None => cost::dispatch(10 * frame),
                Some(drawing) => {
                    let prepared = preparing.filter(|it| it.submission == drawing.submission);
                    FRAME + prepared.count() as u64 * cost::BARRIER
                }
            };
            expected.push(json!({ "queue": queue, "frame": frame,
                "gpu_ms": ticks_in_ms(work), "frame_ms": ms(whole as f64) }));
        }
    }
    assert_eq!(GAMES.tables["frames"], expected);
}

#[test]
fn latency_runs_from_a_submit_to_its_first_buffer() {
    let expected = GAMES.queues().into_iter().map(|(queue, mut buffers)| {
        buffers.dedup_by_key(|it| it.submission);
        let waits = buffers.iter().map(|it| it.start - GAMES.submitted(it));
        json!({ "queue": queue, "submits": FRAMES,
            "min_ms": ms(waits.clone().min().unwrap() as f64),
            "max_ms": ms(waits.clone().max().unwrap() as f64),
            "mean_ms": ms(waits.sum::<u64>() as f64 / FRAMES as f64) })
    });
    assert_eq!(GAMES.tables["latency"], Vec::from_iter(expected));
}

#[test]
fn idle_gaps_come_longest_first_with_the_programs_part() {
    let mut gaps = Vec::new();
    for (queue, buffers) in GAMES.queues() {
        for pair in buffers.windows(2).filter(|it| it[0].end < it[1].start) {
            let (from, next) = (pair[0].end, pair[1]);
            let late = GAMES.submitted(next).saturating_sub(from);
            let row = json!({ "queue": queue, "ts": from, "next": next.name,
                "idle_ms": ms((next.start - from) as f64), "unsubmitted_ms": ms(late as f64) });
            gaps.push(((std::cmp::Reverse(next.start - from), from), row));
        }
    }
    gaps.sort_by_key(|it| it.0);
    assert!(!gaps.is_empty());
    let longest = Vec::from_iter(gaps.into_iter().take(20).map(|it| it.1));
    assert_eq!(GAMES.tables["idle"], longest);
}

#[test]
fn calls_are_summed_for_each_thread() {
    let of = |call: &'static str| {
        GAMES.tables["calls"]
            .iter()
            .filter(move |it| it["call"] == call)
    };
    for (call, category, count) in [
        ("vkQueueSubmit", "vulkan.submit", 2 * FRAMES),
        ("vkQueuePresentKHR", "vulkan.present", FRAMES),
        ("vkWaitForFences", "vulkan.wait", FRAMES - 3),
        ("vkCreateComputePipelines", "vulkan.compile", 2),
    ] {
        let found = of(call).map(|it| json!([it["process"], it["category"], it["count"]]));
        let expected = vec![json!(["game", category, count]); 2];
        assert_eq!(Vec::from_iter(found), expected, "{call}");
    }
    let each = GAMES.tables["presents"].iter();
    let each = each.map(|it| it["dur"].as_u64().unwrap());
    let column = |name| {
        let cells = of("vkQueuePresentKHR").map(move |it| it.get(name).unwrap());
        cells.map(|it| (it.as_f64().unwrap() * 1e6).round() as u64)
    };
    assert_eq!(column("max_ms").max(), each.clone().max());
    assert_eq!(column("total_ms").sum::<u64>(), each.sum::<u64>());
}

#[test]
fn missing_has_no_rows_but_for_what_was_lost() {
    assert_eq!(GAMES.tables["missing"], [Value::Null; 0]);

    let lab = Lab::simulated([Card::discrete()]).without_truth();
    Running::start(lab.record(&[], &[&built("scripted"), "lose"])).finish_cleanly();
    let slices = "select count(*) as count from gpu_slice
        where extract_arg(arg_set_id, 'description') is not null";
    let [rows, kept] = sql(&lab.path("trace.pftrace"), &[MISSING, slices])
        .try_into()
        .unwrap();
    let found = rows
        .iter()
        .map(|it| json!([it["process"], it["what"], it["count"]]));
    // Of 20,000 dispatches, their label and their buffer, those that have no slice.
    let lost = 20_002 - kept[0]["count"].as_u64().unwrap();
    let expected = json!(["scripted", "lost: out of memory", lost]);
    assert_eq!(Vec::from_iter(found), [expected]);
}
