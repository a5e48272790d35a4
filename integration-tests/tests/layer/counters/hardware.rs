//! `VK_KHR_performance_query`, on the simulated driver, which fails a test that breaks its rules.

use integration_tests::harness::{Lab, built, counter_source};
use sim_driver::cost::{self, BARRIER, BEGIN_PASS, END_PASS};
use sim_driver::{Card, Counter, CounterScope};

use super::{assert_has, record};

/// Its value is the number of ticks.
const BUSY: &str = "Busy cycles";
const PASS: u64 = BEGIN_PASS + cost::draw(3) + END_PASS;
/// The whole of the buffer `plain`.
const PLAIN: u64 = cost::dispatch(4) + PASS + 2 * BARRIER;

fn card_with(counters: Vec<Counter>) -> Card {
    Card {
        counters,
        ..Card::discrete()
    }
}

#[test]
fn every_type_and_unit_arrives_and_a_divided_pass_is_a_gap() {
    let counters = Counter::of_every_unit();
    let lab = Lab::simulated([card_with(counters.clone())]);
    let (_, counted) = record(&lab, &["simulated", "input_primitives"], "pass", "scene");
    // Perfetto's numbers for the units.
    let units = [
        "", "37", "19", "7", "7/22", "36", "29", "32", "33", "13", "",
    ];
    for (index, (counter, unit)) in counters.iter().zip(units).enumerate() {
        let track = format!("{} · ", counter.name);
        let first = counted
            .plateaus
            .iter()
            .find(|it| it.track.starts_with(&track))
            .unwrap();
        assert_eq!(
            first.value,
            counter.value(index, cost::dispatch(4)),
            "{track}"
        );
        assert_eq!(first.unit.as_deref().unwrap_or(""), unit, "{track}");
    }
    let pass = |triangles: u64| BEGIN_PASS + cost::draw(3 * triangles) + END_PASS;
    let (inline, empty, stereo) = (pass(6), pass(0), pass(7));
    assert_eq!(
        counted.of("Waves"),
        format!("k=400 inline={inline} inline={empty} stereo={stereo} k=100 k=300 k=500")
    );
    // Statistics can be taken in pieces.
    assert!(
        counted
            .of("input_primitives")
            .ends_with("filled=6 RenderPass 16x16=17")
    );
    assert_eq!(
        counted.gaps,
        ["2 divided render pass", "2 simultaneous use"]
    );
    assert_has(&counted.notices, "Counters: disturbs_timing=true");
}

#[test]
fn draws_are_counted_in_secondaries_and_views_and_wider_scopes_are_left_out() {
    let mut card = Card::integrated();
    let rate = Counter::of_every_unit().swap_remove(1);
    card.counters.push(rate);
    let selection = [BUSY, "Tile cycles", "Front end cycles", "Occupancy"];
    let (_, counted) = record(&Lab::simulated([card]), &selection, "draw", "scene");
    let draws = |counter: &str| {
        let values = counted
            .values
            .iter()
            .filter(|it| it.kind == "draw" && it.counter == counter);
        Vec::from_iter(values.map(|it| it.text.parse::<f64>().unwrap()))
    };
    assert_eq!(
        draws(BUSY),
        [1, 5, 7, 2, 4, 8, 9].map(|it| cost::draw(3 * it) as f64)
    );
    // A percentage cannot be added up over two views.
    assert_eq!(draws("Occupancy"), [6.5; 6]);
    assert_eq!(
        counted.gaps,
        ["1 counter does not sum", "2 simultaneous use"]
    );
    assert_has(
        &counted.log,
        "left out Tile cycles: their scope is a render pass",
    );
    assert_has(
        &counted.log,
        "left out Front end cycles: their scope is a command buffer",
    );
}

#[test]
fn a_counter_of_command_buffer_scope_encloses_the_buffer_until_there_are_secondaries() {
    let lab = Lab::simulated([Card::discrete()]);
    let (_, counted) = record(&lab, &["Front end cycles"], "frame", "plain");
    let (prepare, plain) = (5 * BARRIER, 5 * PLAIN);
    assert_eq!(
        counted.of("Front end cycles"),
        format!("prepare={prepare} plain={plain} plain={plain}")
    );
    assert_eq!(counted.gaps, ["1 secondary buffer"]);
}

#[test]
fn secondaries_are_counted_only_where_a_buffer_may_use_several_pools() {
    let outer = cost::dispatch(1 + 2) + 2 * BARRIER;
    let whole = format!("prepare={BARRIER} plain={PLAIN} plain={PLAIN}");
    for (mixes_counter_pools, values, gaps) in [
        (true, format!("{whole} outer={outer}"), &[][..]),
        (false, whole, &["1 secondary buffer"]),
    ] {
        let lab = Lab::simulated([Card {
            mixes_counter_pools,
            ..Card::discrete()
        }]);
        let (_, counted) = record(&lab, &[BUSY, "Tile cycles"], "frame", "plain");
        assert_eq!(counted.of(BUSY), values);
        assert_eq!(counted.gaps, gaps);
    }
}

#[test]
fn each_queue_gives_the_counters_that_it_has_in_the_pass_that_is_asked_for() {
    let counter = |name, group| Counter::new(name, CounterScope::Command, group);
    let mut counters = [
        ("a", 0),
        ("b", 0),
        ("c", 0),
        ("raster", 1),
        ("d", 1),
        ("greedy", 2),
    ]
    .map(|(name, group)| counter(name, group));
    (counters[3].graphics_only, counters[5].passes) = (true, 2);
    let lab = Lab::simulated([card_with(counters.into())]);
    let source = counter_source(&["*"], "pass counter_pass=2", "");
    let (_, counted) = lab.counted(&source, &[], &[&built("workload"), "queues"]);
    assert_eq!(counted.of("raster"), "k=400");
    assert_eq!(counted.of("d"), "k=500 k=1000");
    assert_eq!(counted.of("compute_invocations"), "k=8 k=16");
    assert_eq!(
        counted.gaps,
        ["1 queue lacks the counter", "1 simultaneous use"]
    );
    assert_has(&counted.log, "left out a, b, c: this is pass 2 of 2");
    assert_has(&counted.log, "left out greedy: no single pass has them");
    assert_has(&counted.notices, "Counters left out: counters=a, b, c");
}

#[test]
fn without_the_lock_statistics_are_still_collected() {
    let lab = Lab::simulated([Card {
        profiling_lock_is_taken: true,
        ..Card::discrete()
    }]);
    let (_, counted) = record(&lab, &[BUSY, "compute_invocations"], "pass", "plain");
    assert_eq!(counted.of("compute_invocations"), "k=32 k=32 k=8 k=16");
    assert_eq!(counted.of(BUSY), "");
    assert_eq!(counted.gaps, ["6 profiling lock is taken"]);
}

#[test]
fn a_program_with_performance_queries_keeps_them_to_itself() {
    let lab = Lab::simulated([Card::integrated()]);
    let source = counter_source(&[BUSY], "pass", "");
    let (run, counted) = lab.counted(&source, &[], &[&built("workload"), "performance_queries"]);
    assert_eq!(
        run.fact::<u64>("counter"),
        5 * (cost::dispatch(3) + BARRIER)
    );
    assert_has(
        &counted.log,
        "left out Busy cycles: the program uses performance queries",
    );
}

#[test]
fn a_driver_that_cannot_set_up_its_counters_still_gives_the_program_its_device() {
    let card = Card {
        fails_with_counters: true,
        ..Card::discrete()
    };
    for validation in [false, true] {
        let lab = Lab::simulated([card.clone()]).with_validation(validation);
        let (_, counted) = record(&lab, &[BUSY, "compute_invocations"], "pass", "plain");
        assert_eq!(counted.of("compute_invocations"), "k=32 k=32 k=8 k=16");
        assert_eq!(counted.of(BUSY), "");
    }
}
