//! The recipes that put an engine's own spans on the timeline.

use std::process::Command;

use integration_tests::harness::{Lab, Running, Traced, built, source_of, sql};
use serde_json::json;
use sim_driver::Card;

fn lab() -> Lab {
    Lab::simulated([Card::discrete()])
}

/// `recipe` is the source of what the workload runs.
fn assert_span_encloses_its_work(lab: &Lab, workload: &str, recipe: &str) {
    assert!(recipe.contains("\"render_frame\""));
    std::fs::write(
        lab.path("config"),
        include_str!("../../../../examples/spans/spans.pbtxt"),
    )
    .unwrap();
    let _traced = Traced::start(lab);
    let flags = ["--system", "-c", "config", "--stacks"];
    Running::start(lab.record(&flags, &[&built("own_sdk"), workload])).finish_cleanly();
    let enclosed = "with s as (select slice.*, utid from slice left join thread_track t on t.id = track_id)
        select inside.name, coalesce(inside.utid = span.utid, 0) as on_its_thread from s span join s inside
        on inside.ts >= span.ts and inside.ts + inside.dur <= span.ts + span.dur
        where span.name = 'render_frame' and inside.name in ('step', 'vkQueueWaitIdle') order by 1";
    let expected = [
        json!({ "name": "step", "on_its_thread": 0 }),
        json!({ "name": "vkQueueWaitIdle", "on_its_thread": 1 }),
    ];
    assert_eq!(sql(&lab.trace().path, &[enclosed])[0], expected);
}

#[test]
fn a_span_of_rusts_tracing_encloses_its_gpu_work() {
    let recipe = include_str!("../../../../examples/spans/spans.rs");
    assert_span_encloses_its_work(&lab(), "spans_in_rust", recipe);
}

/// No registry has the C++ SDK by itself, but the one source file of the C SDK holds all of it.
fn source_of_the_sdk() -> String {
    let source = source_of("perfetto-sdk-sys").join("libperfetto_c/perfetto_c.cc");
    source.display().to_string()
}

#[test]
fn a_span_of_the_cpp_sdk_encloses_its_gpu_work() {
    let lab = lab();
    std::fs::write(
        lab.path("perfetto.h"),
        format!("#include \"{}\"\n", source_of_the_sdk()),
    )
    .unwrap();
    // It runs outside the lab's environment, so that ccache has its cache.
    let compile = |arguments: &str, source: &str| {
        let status = Command::new("c++")
            .args(arguments.split(' '))
            .arg(source)
            .current_dir(lab.path(""))
            .status();
        assert!(status.unwrap().success());
    };
    compile(
        "-std=c++17 -w -fPIC -fvisibility=hidden -I. -c",
        concat!(env!("CARGO_MANIFEST_DIR"), "/programs/spans.cc"),
    );
    compile("-shared -Wl,-Bsymbolic -o spans.so", "spans.o");
    let recipe = include_str!("../../../../examples/spans/spans.cc");
    assert_span_encloses_its_work(&lab, "spans_in_cpp", recipe);
}
