//! Writes random files as the profiler would, with none of the product's code.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use proptest::{collection, option, sample};

use super::seeded;

fn section(name: &str, threads: impl IntoIterator<Item = (u64, Vec<String>)>) -> String {
    let block =
        |(id, lines): (u64, Vec<_>)| format!("{id}\n{}\n{}\n", lines.len(), lines.join("\n"));
    let blocks: String = threads.into_iter().map(block).collect();
    format!("====={name} Output=====\n{blocks}")
}

/// Text with its escapes.
fn word() -> impl Strategy<Value = String> {
    "[a-zé日_]([a-z0-9é(*:;]|&nbsp;|&comma;|&amp;|&#35;|&lt;|&gt;|&#64;|&amp;lt;){0,6}"
}

/// Close together, so that slices touch, nest and cross.
fn times() -> impl Strategy<Value = (u64, u64)> {
    (1..60u64, 0..20u64).prop_map(|(start, length)| (start, start + length))
}

fn device_times() -> impl Strategy<Value = String> {
    let times = prop_oneof![6 => times(), 1 => Just((0, 0)), 1 => Just((9, 3))];
    times.prop_map(|(start, end)| format!("{start:<21}{end:<21}"))
}

/// A function's name, and what its timestamp line has after the times.
fn hsa_function() -> impl Strategy<Value = (&'static str, String)> {
    let plain = &[
        "hsa_init",
        "hsa_amd_profiling_convert_tick_to_system_domain",
    ][..];
    let copies = &[
        "hsa_amd_memory_async_copy",
        "hsa_amd_memory_async_copy_rect",
    ][..];
    prop_oneof![
        (sample::select(plain), Just(String::new())),
        (
            sample::select(copies),
            prop_oneof![4 => device_times(), 1 => "[1-9]?"]
        ),
    ]
}

fn opencl_function() -> impl Strategy<Value = (&'static str, String)> {
    let kernel = (
        word(),
        "\\{[1-9](,[1-9][0-9]){0,2}\\} \\{(NULL|[1-9](,[1-9]){0,2})\\}",
    );
    let kernel = kernel.prop_map(|(name, sizes)| format!("0x1F {name} {sizes}"));
    let commands = prop_oneof![
        (Just(("clEnqueueNDRangeKernel", "NDRANGE_KERNEL")), kernel),
        (
            Just(("clEnqueueReadBuffer", "READ_BUFFER")),
            "[1-9][0-9]{0,9}"
        ),
        (
            Just(("clEnqueueMarker", "ACQUIRE_DX9_MEDIA_SURFACES_KHR")),
            ""
        ),
    ];
    let devices = sample::select(&["gfx803", "Radeon_Instinct_Accelerator_MI25"][..]);
    let enqueue = (commands, device_times(), 0..3, devices).prop_map(
        |(((name, command), payload), times, queue, device)| {
            let rest = format!("1 2 {times}{queue:<10}0xA{queue} 0 0xC {device:<30}{payload}");
            (name, format!("4592    CL_COMMAND_{command:<29}{rest}"))
        },
    );
    prop_oneof![Just(("clFinish", String::new())), enqueue]
}

/// A call's lines in the three sections.
fn call(
    function: impl Strategy<Value = (&'static str, String)>,
) -> impl Strategy<Value = [String; 3]> {
    let argument = prop_oneof![word(), "[0-9]{1,4}", "\\{[12]\\}", "\\[\\{1,2,3\\}\\]"];
    let signature = (
        "(OK = |0x1F = |\\(nil\\) = )?",
        collection::vec(argument, 0..8),
        "( /\\* a=1;b \\*/)?",
    );
    let source = (word(), 0..500, word(), 0..3).prop_map(|(caller, line, file, form)| match form {
        0 => String::new(),
        1 => "\t0x4000+0x2c".into(),
        _ => format!("\t{caller}\t{line}\t{file}"),
    });
    (function, 0..200_000, times(), signature, source).prop_map(
        |((name, rest), id, (start, end), (result, arguments, comment), source)| {
            [
                format!("{result}{name} ( {} ){comment}", arguments.join(";")),
                format!("{id:<5}{name:<45}{start:<21}{end:<21}{rest}"),
                format!("{name}{source}"),
            ]
        },
    )
}

fn threads<T: Strategy>(lines: T) -> impl Strategy<Value = Vec<(u64, T::Value)>> {
    let ids = sample::select(&[0, 1, 2, 4242, 140_737_353_971_520][..]);
    collection::btree_map(ids, lines, 0..3).prop_map(Vec::from_iter)
}

fn api(
    prefix: &'static str,
    call: impl Strategy<Value = [String; 3]>,
) -> impl Strategy<Value = String> {
    let sections = (any::<bool>(), Just(true), any::<bool>()).prop_map(<[bool; 3]>::from);
    (threads(collection::vec(call, 0..6)), sections).prop_map(move |(threads, present)| {
        let write = |aspect: usize| {
            let name = ["API Trace", "Timestamp", "Stack Trace"][aspect];
            let lines = |calls: &[[String; 3]]| calls.iter().map(|it| it[aspect].clone()).collect();
            section(
                &format!("{prefix} {name}"),
                threads.iter().map(|it| (it.0, lines(&it.1))),
            )
        };
        (0..3)
            .filter(|&aspect| present[aspect])
            .map(write)
            .collect()
    })
}

fn packet() -> impl Strategy<Value = String> {
    let agent = "(gfx900|AMD Radeon RX 580|<UnknownDeviceName>) \\{([12]|handle=3,name=gfx900)\\} ";
    let tails = prop_oneof![
        "0x[1-3]F00",
        "[0-2] (0x1F00|0000001200340056)",
        "[0-2] [01]",
        "[0-2] [01] HSA_PACKET_TYPE_KERNEL_DISPATCH [0-9] \\{5122,3,[0-9],1,1,0,[1-9]00,1,1,0,0,7,0x1,0,\\{9\\}\\}",
    ];
    let barrier =
        "0 1 HSA_PACKET_TYPE_(BARRIER_AND|BARRIER_OR|AGENT_DISPATCH) [0-9] \\{1,\\{2\\}\\}";
    let name = prop_oneof![word(), Just("void f<3, 4>(main::{lambda()#1})".to_owned())];
    prop_oneof![
        4 => (name, device_times(), agent, tails)
            .prop_map(|(name, times, agent, tail)| format!("{name} 0x7F {times}{agent}{tail}")),
        1 => (agent, barrier).prop_map(|(agent, barrier)| agent + &barrier),
    ]
}

fn marker_lines() -> impl Strategy<Value = Vec<String>> {
    let line = (0..3, 0..9u64, word(), word(), "( old)?");
    collection::vec(line, 0..8).prop_map(|lines| {
        let mut time = 0;
        let write = |(form, step, name, group, more)| {
            time += step;
            match form {
                0 => format!("clBeginPerfMarker {name} {time} {group}{more}"),
                1 => format!("clEndPerfMarker {time}"),
                _ => format!("clEndPerfMarkerEx {time} {name} {group}"),
            }
        };
        lines.into_iter().map(write).collect()
    })
}

pub fn file() -> impl Strategy<Value = String> {
    let header = "(Application=(/a/b|C:\\\\é.exe)?\n)?(EnvVar=[A-C]=[a-c=]{0,3}\n){0,3}";
    let packets = option::of(collection::vec(packet(), 0..6)).prop_map(|lines| {
        let write = |it: Vec<_>| {
            format!(
                "=====hsa Kernel Timestamp Output=====\n{}\n{}\n",
                it.len(),
                it.join("\n")
            )
        };
        lines.map(write).unwrap_or_default()
    });
    let markers = threads(marker_lines()).prop_map(|threads| section("Perfmarker", threads));
    let (opencl, hsa) = (
        api("ocl", call(opencl_function())),
        api("hsa", call(hsa_function())),
    );
    (header, opencl, hsa, packets, markers).prop_map(|parts| {
        let device = "Device Radeon Instinct Accelerator MI25 Driver Version = 2.0";
        format!(
            "TraceFileVersion=3.2\n{device}\n{}",
            <[String; 5]>::from(parts).concat()
        )
    })
}

/// Threads whose calls and markers overlap in every way, and each slice as `name start end`.
pub fn crowded_threads() -> (String, Vec<String>) {
    const LAST: u64 = 9000;
    let mut runner = TestRunner::new(seeded(1));
    let (mut calls, mut markers, mut slices) = (Vec::new(), Vec::new(), Vec::new());
    for id in [0, 1, 2, 140_737_353_971_520] {
        let mut draw = |count| {
            collection::vec(times(), count)
                .new_tree(&mut runner)
                .unwrap()
                .current()
        };
        let deep = (0..600).map(|depth| (1000 + depth, LAST - depth));
        let spans: Vec<_> = draw(60).into_iter().chain(deep).collect();
        slices.extend(
            spans
                .iter()
                .map(|(start, end)| format!("hsa_init {start} {end}")),
        );
        calls.push((
            id,
            spans
                .iter()
                .map(|(start, end)| format!("2 hsa_init {start} {end}"))
                .collect(),
        ));

        let mut lines = vec!["clEndPerfMarker 5".to_owned()];
        slices.push("(end without a begin) 5 5".into());
        for (start, end) in draw(30) {
            lines.push(format!("clBeginPerfMarker closed {start} g"));
            lines.push(format!("clEndPerfMarker {end}"));
            slices.push(format!("closed {start} {end}"));
        }
        for start in 20..620 {
            lines.push(format!("clBeginPerfMarker open {start} g"));
            slices.push(format!("open {start} {LAST}"));
        }
        markers.push((id, lines));
    }
    (
        section("hsa Timestamp", calls) + &section("Perfmarker", markers),
        slices,
    )
}
