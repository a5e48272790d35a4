use super::*;
use crate::counters::statistics;

fn catalogue() -> Vec<Counter> {
    let mut counters = statistics::counters(&[0], &[0]);
    for (id, name) in [(100, "L2 Hits [%]"), (101, "L2 Größe"), (102, "3")] {
        counters.push(Counter {
            id,
            name: name.into(),
            group: "Memory".into(),
            ..counters[0].clone()
        });
    }
    counters
}

fn resolve(selection: &Selection) -> (Vec<u32>, Vec<String>) {
    let catalogue = catalogue();
    let Resolved { counters, unknown } = selection.resolve(&catalogue);
    (
        counters.iter().map(|counter| counter.id).collect(),
        unknown.iter().map(Unknown::to_string).collect(),
    )
}

#[test]
fn names_globs_groups_and_ids_select_in_any_case_and_order() {
    for (items, ids) in [
        (&[" INPUT_Vertices "][..], &[1][..]),
        (&["l2 hits [%]", "L2 GRÖßE"], &[100, 101]),
        (&["Tess_*", "{input,clipping}_primitives"], &[2, 7, 9, 10]),
        (&["memory", "11", "l2*", "11"], &[11, 100, 101, 102]),
        (&["3"], &[102]),
        (&["1, {tess_c,comp}*,", "l2 hits [%]"], &[1, 9, 11, 100]),
        (&[], &[]),
        (&["", "  "], &[]),
    ] {
        let resolved = resolve(&Selection::new(items));
        assert_eq!(resolved, (ids.to_vec(), vec![]), "{items:?}");
    }
}

#[test]
fn what_selects_nothing_is_reported_with_near_names() {
    let config = GpuCounterConfig {
        counter_ids: vec![3, 99],
        counter_names: ["Imput_vertices", "memroy", "[z"].map(String::from).into(),
        ..GpuCounterConfig::default()
    };
    let selection = Selection::from_config(&config);
    assert_eq!(selection.to_config(), config);
    let (ids, unknown) = resolve(&selection);
    assert_eq!(ids, [3]);
    assert!(
        unknown[0].starts_with(r#"no counter matches "Imput_vertices"; nearest: "input_vertices""#)
    );
    assert!(unknown[1].contains(r#"nearest: "Memory""#));
    assert!(unknown[2].starts_with(r#"no counter matches "[z""#));
    assert_eq!(unknown[3..], [r#"no counter matches "99""#]);
}
