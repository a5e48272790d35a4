//! With counters on, random programs stay valid, and no stage shows a part of its work as the
//! whole.

use integration_tests::harness::{Slice, Trace};
use sim_driver::counters::INVOCATIONS_PER_GROUP;
use sim_driver::{Card, cost};

use super::oracle::Failure;

fn number(slice: &Slice, detail: &str) -> Option<u64> {
    Some(slice.details.get(detail)?.parse().unwrap())
}

/// The simulated card's costs tell how large each draw and dispatch was. Returns how many values
/// were right.
pub fn judge(card: &Card, boundary: &str, trace: &Trace) -> Result<usize, Failure> {
    let ticks = |slice: &Slice| (slice.duration() as f64 / card.ticks_to_ns(1)).round() as u64;
    let kinds: &[&str] = match boundary {
        "pass" => &["render_pass", "dispatch"],
        "draw" => &["draw", "dispatch"],
        _ => &[],
    };
    let (mut right, mut bare) = (0, 0);
    for (place, slice) in trace.slices.iter().enumerate() {
        let values = [
            "counter.input_vertices",
            "counter.compute_invocations",
            "counter.Busy cycles",
        ]
        .map(|name| number(slice, name));
        if values == [None; 3] {
            bare += u64::from(kinds.contains(&slice.kind.as_str()));
            continue;
        }
        let during = trace.slices[place..]
            .iter()
            .take_while(|it| it.start <= slice.end);
        let within = during.filter(|it| it.track == slice.track && slice.contains(it));
        // A draw's slice may also hold the resumption of its pass, so its details tell better.
        let drawn = |it: &Slice| Some(number(it, "vertices")? * number(it, "instances")?);
        let vertices: u64 = within.clone().filter_map(drawn).sum();
        let is_known = within
            .clone()
            .all(|it| it.kind != "draw" || drawn(it).is_some());
        let dispatches = within.filter(|it| it.kind == "dispatch");
        let groups = dispatches.map(|it| (ticks(it) + cost::dispatch(1) / 2) / cost::dispatch(1));
        let invocations = groups.sum::<u64>() * INVOCATIONS_PER_GROUP;
        let busy = |it: u64| match (slice.kind == "draw", is_known) {
            (true, true) => it == cost::draw(vertices),
            (true, false) => it <= ticks(slice) + 1,
            (false, _) => it.abs_diff(ticks(slice)) <= 1 + it / 1000,
        };
        // Each view counts the vertices again.
        let most = if is_known { 32 * vertices } else { u64::MAX };
        let fits = values[0].is_none_or(|it| (vertices..=most).contains(&it))
            && values[1].is_none_or(|it| it == invocations)
            && values[2].is_none_or(busy);
        if !fits {
            return Err(Failure::somewhere(format!(
                "{vertices} vertices, {invocations} invocations and {} ticks ran in {slice:?}",
                ticks(slice)
            )));
        }
        right += 1;
    }
    let missing = trace.missing();
    let gaps = missing.iter().filter(|it| it.0.starts_with("no counters"));
    match right > 0 && bare <= gaps.map(|it| it.1).sum() {
        true => Ok(right),
        false => Err(Failure::somewhere(format!(
            "{right} stages have values and {bare} have none, with {missing:?}"
        ))),
    }
}
