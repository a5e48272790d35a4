//! Which slices there are, how they nest, and what they carry.

use integration_tests::harness::{Lab, Running, Slice, Trace, packets};

use crate::workload;

fn record(level: &str, name: &str) -> Trace {
    let (_, trace) = Lab::default().recorded(&["--level", level], &[&workload(), name]);
    assert_eq!(trace.missing(), []);
    assert_eq!(trace.counters["stages written"], trace.slices.len() as u64);
    trace
}

/// Hashes follow the compiler of the shaders, so `pipelines.rs` compares them with each other.
fn details(slice: &Slice) -> String {
    let pairs = slice
        .details
        .iter()
        .filter(|(key, _)| !key.starts_with("pipeline"))
        .map(|(key, value)| format!("{key}={value}"));
    pairs.collect::<Vec<_>>().join(" ")
}

#[test]
fn three_labels_around_five_dispatches_cost_six_timestamps() {
    let trace = record("pass", "five_dispatches");
    assert_eq!(trace.outline(), "work(outer(middle(inner(a b c d e))))");
    assert_eq!(
        trace.kinds(),
        [("command_buffer", 1), ("dispatch", 5), ("label", 3)]
    );
    assert_eq!(trace.counters["timestamps written"], 6);
    // Sixteen, and the command buffer's own two.
    assert_eq!(trace.counters["timestamps requested"], 18);

    let dispatches = &trace.slices[4..];
    assert!(
        dispatches
            .windows(2)
            .all(|pair| pair[0].end == pair[1].start)
    );
    for outer in &trace.slices[..4] {
        assert_eq!(
            (outer.start, outer.end),
            (dispatches[0].start, dispatches[4].end)
        );
    }
}

#[test]
fn slices_name_their_process_queue_buffer_and_submission() {
    let lab = Lab::default();
    let (run, trace) = lab.recorded(&[], &[&workload(), "five_dispatches"]);
    let (pid, buffer): (u32, u64) = (run.fact("pid"), run.fact("buffer"));
    let [submit] = &trace.submits[..] else {
        panic!("{:?}", trace.submits);
    };
    assert_eq!((submit.pid, submit.tid), (pid, pid));
    for slice in &trace.slices {
        assert_eq!(
            (slice.pid, slice.command_buffer, slice.submission),
            (pid, buffer, submit.submission)
        );
        let device = slice
            .track
            .strip_prefix(&format!("Graphics 0 · workload {pid} · "))
            .unwrap();
        assert!(
            device.starts_with("llvmpipe") || device.starts_with("SwiftShader"),
            "{device}"
        );
    }

    let events = packets(&trace.path).into_iter();
    let ids: Vec<_> = events
        .filter_map(|it| it.number("gpu_render_stage_event.event_id"))
        .collect();
    assert!(
        ids.len() == 9 && ids.is_sorted(),
        "parents come first, with lower ids: {ids:?}"
    );
}

#[test]
fn the_submit_level_has_command_buffers_only() {
    let trace = record("submit", "render_passes");
    assert_eq!(trace.outline(), "frame");
    assert_eq!(trace.counters["timestamps written"], 2);
    assert_eq!(details(&trace.slices[0]), "");
}

#[test]
fn the_pass_level_has_each_kind_of_pass_with_its_details() {
    let (run, trace) = Lab::default().recorded(&[], &[&workload(), "render_passes"]);
    assert_eq!(
        trace.outline(),
        "frame(g-buffer(details) RenderPass 32x32 RenderPass 64x64 CopyImageToBuffer)"
    );
    assert_eq!(
        trace.kinds(),
        [
            ("command_buffer", 1),
            ("label", 1),
            ("render_pass", 3),
            ("transfer", 1)
        ]
    );
    assert_eq!(
        details(trace.only("g-buffer")),
        "attachments=R8G8B8A8_UNORM (clear, store) draws=2 render_area=64x64 at 0,0"
    );
    assert_eq!(
        details(trace.only("RenderPass 64x64")),
        "attachments=albedo R8G8B8A8_UNORM (clear, store) draws=3 render_area=64x64 at 0,0"
    );
    let pass: u64 = run.fact("pass");
    let handles = ["g-buffer", "details", "frame"].map(|name| trace.only(name).render_pass);
    assert_eq!(handles, [pass, pass, 0]);
}

#[test]
fn the_draw_level_adds_each_draw_and_barrier() {
    let trace = record("draw", "render_passes");
    let draws = trace.slices.iter().filter(|slice| slice.kind == "draw");
    let draws: Vec<_> = draws
        .map(|slice| format!("{} {}", slice.name, details(slice)))
        .collect();
    assert_eq!(
        draws,
        [
            "terrain instances=2 vertices=3",
            "terrain instances=5 vertices=3",
            "Draw instances=1 vertices=3",
            "DrawIndexed instances=1 vertices=3",
            "DrawIndirect ",
            "DrawIndexedIndirect ",
        ]
    );
    assert_eq!(trace.named("PipelineBarrier").len(), 5);
    assert_eq!(trace.slices.len(), 6 + 6 + 5);
    assert!(
        trace
            .named("terrain")
            .iter()
            .all(|draw| trace.only("g-buffer").contains(draw))
    );
}

#[test]
fn transfers_carry_their_bytes() {
    let trace = record("pass", "transfers");
    let transfers = trace.slices.iter().filter(|slice| slice.kind == "transfer");
    let transfers: Vec<_> = transfers
        .map(|slice| format!("{} {}", slice.name, details(slice)))
        .collect();
    assert_eq!(
        transfers,
        [
            "FillBuffer bytes=2048",
            "UpdateBuffer bytes=12",
            "CopyBuffer bytes=4096",
            "CopyBuffer2 bytes=200",
            "ClearColorImage ",
            "CopyBufferToImage bytes=1024",
            "CopyImage bytes=512",
            "CopyImageToBuffer bytes=1024",
        ]
    );
}

#[test]
fn details_can_be_switched_off() {
    let (_, trace) = Lab::default().recorded(&["--details=false"], &[&workload(), "render_passes"]);
    assert_eq!(trace.slices.len(), 6);
    assert!(trace.slices.iter().all(|slice| slice.details.is_empty()));
}

#[test]
fn unnamed_kernels_have_stable_names_and_their_launch_sizes() {
    let names =
        |trace: &Trace| Vec::from_iter(trace.slices[1..].iter().map(|slice| slice.name.clone()));
    let trace = record("pass", "kernels");
    let first = names(&trace);
    assert!(
        first[0].starts_with("Dispatch ") && first[0] != first[1] && first[0] == first[2],
        "{first:?}"
    );
    assert_eq!(
        Vec::from_iter(trace.slices[1..].iter().map(details)),
        [
            "groups=4x1x1 workgroup=8x1x1",
            "groups=5x3x2 workgroup=32x1x1",
            "groups=indirect workgroup=8x1x1"
        ]
    );

    let lab = Lab::default();
    let (_, again) = lab.recorded(&[], &[&workload(), "kernels"]);
    assert_eq!(names(&again), first);
    let packets = packets(&again.path);
    let events = packets
        .iter()
        .filter_map(|packet| packet.message("gpu_render_stage_event"));
    let wide = events.clone().nth(2).unwrap();
    let size =
        |of: &str| ["x", "y", "z"].map(|axis| wide.number(&format!("launch.{of}.{axis}")).unwrap());
    assert_eq!(
        (size("grid_size"), size("workgroup_size")),
        ([5, 3, 2], [32, 1, 1])
    );
    let mut kernels = packets
        .iter()
        .filter_map(|packet| packet.message("interned_data"))
        .flat_map(|data| data.extension(1000, "InternedComputeKernel"));
    let kernel = kernels
        .find(|kernel| kernel.number("iid") == wide.number("kernel_iid"))
        .unwrap();
    assert_eq!(kernel.text("name").unwrap(), first[1]);
}

#[test]
fn a_label_is_one_slice_across_buffers_and_submissions() {
    let trace = record("pass", "spanning_labels");
    let bounds = |name| (trace.only(name).start, trace.only(name).end);
    assert_eq!(bounds("two buffers"), (bounds("a").0, bounds("b").1));
    assert_eq!(trace.only("two buffers").track, trace.only("a").track);
    assert_eq!(bounds("two submissions"), (bounds("a").0, bounds("c").1));
    assert_eq!(
        bounds("on the queue"),
        (bounds("first").0, bounds("third").1)
    );
    assert_eq!(bounds("never closed"), bounds("d"));
    assert_eq!(details(trace.only("never closed")), "unfinished=true");
    assert!(
        trace
            .outline()
            .ends_with(" | on the queue(two submissions) never closed"),
        "{}",
        trace.outline()
    );
    assert_eq!(trace.submits.len(), 3);
}

#[test]
fn the_example_has_every_stage_of_every_frame() {
    let (_, trace) = Lab::default().recorded(&[], &[&workload(), "example", "3"]);
    let frame = " frame(particles(CopyBuffer integrate collide) shadow map(sun depth) scene(forward) \
                 post-processing(CopyImageToBuffer blur))";
    assert_eq!(trace.outline(), format!("set-up{}", frame.repeat(3)));
}

#[test]
fn programs_compute_the_same_with_and_without_us() {
    let (lab, workload) = (Lab::default(), workload());
    for program in [
        [&workload, "example", "2"],
        [&workload, "render_passes", ""],
        [&workload, "transfers", ""],
    ] {
        let output = |command| {
            Running::start(command)
                .finish_cleanly()
                .fact::<Vec<u64>>("output")
        };
        let expected = output(lab.bare(&program));
        assert_eq!(output(lab.run(&[], &program)), expected);
        for level in ["submit", "pass", "draw"] {
            assert_eq!(
                output(lab.record(&["--level", level], &program)),
                expected,
                "{program:?} at {level}"
            );
        }
    }
}
