//! Every version, layout and encoding gives the same result.

use stagelight_analysis::Trace;
use stagelight_atp::{Session, is_atp};

use super::{HSA, OPENCL, as_text, as_trace, edit, parse};
use crate::saving::{every_encoding, with_stray_byte};

/// Each stage as `gpu, queue, name, start+duration`.
fn stages(text: &str) -> Vec<String> {
    let trace = Trace::read(&as_trace(&parse(text))[..]).unwrap();
    let mut stages = Vec::new();
    for queue in trace.queues() {
        stages.extend(queue.stages().map(|stage| {
            let (name, start) = (&trace.name_of(stage).name, stage.start());
            format!(
                "{}, {}, {name}, {start}+{}",
                queue.gpu,
                queue.name,
                stage.duration()
            )
        }));
    }
    stages
}

#[test]
fn files_from_windows_and_linux_are_read_alike() {
    for text in [HSA, OPENCL] {
        let windows = text.replace('\n', "\r\n");
        let utf16 = format!("\u{feff}{windows}");
        let forms: [Vec<u8>; 8] = [
            windows.clone().into(),
            windows.chars().map(|c| u8::try_from(c).unwrap()).collect(),
            format!("\u{feff}{windows}\u{1a}").into(),
            utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            text.replace('\n', "\r\r\n").into(),
            text.replace('\n', "\r").into(),
            format!("\n{}", text.replace('\n', " \t \n\n")).into(),
            format!("{text}\0\0\0\0").into(),
        ];
        for (index, form) in forms.iter().enumerate() {
            assert!(is_atp(form), "form {index}");
            assert_eq!(parse(form), parse(text), "form {index}");
        }
    }
}

#[test]
fn a_name_keeps_its_no_break_space_in_every_encoding() {
    let text = HSA.replace("main loop", "scène\u{a0}1");
    for saved in every_encoding(&text) {
        assert!(as_text(&parse(saved)).contains("scène\u{a0}1"));
    }
}

#[test]
fn a_stray_byte_spoils_only_its_line_and_is_reported() {
    let saved = with_stray_byte(HSA, "/home/zoé/bin");
    let loaded = Session::parse("test.atp", &saved[..]).unwrap();
    assert!(loaded.warnings[0].starts_with("test.atp: line 3 is not UTF-8"));
    assert!(as_text(&loaded.session).contains("/home/zoé/my&nbsp;code"));
}

#[test]
fn sections_have_their_older_names_and_any_order() {
    for prefix in ["CodeXL ", "AMD "] {
        let old = edit(HSA, "\n=====", &format!("\n====={prefix}"));
        assert_eq!(
            parse(edit(&old, "Perfmarker", "OpenCL Perfmarker")),
            parse(HSA)
        );
    }
    let oldest = edit(OPENCL, "CodeXL ocl API", "AMD APP Profiler");
    assert_eq!(
        parse(edit(&oldest, "CodeXL ocl", "AMD APP Profiler")),
        parse(OPENCL)
    );

    let mut parts: Vec<_> = HSA.trim_end().split("\n=====").collect();
    parts[1..].reverse();
    assert_eq!(parse(parts.join("\n=====") + "\n"), parse(HSA));
}

#[test]
fn every_tail_of_a_kernel_line_gives_the_same_queues() {
    let packet = |sizes| format!("HSA_PACKET_TYPE_KERNEL_DISPATCH 7 {{{sizes}}}");
    let bare = packet("5122,1,64,1,1,0,640,1,1,0,0,77,0x1,0,{9}");
    let named =
        packet("header=2,setup=1,x=64,y=1,z=1,reserved0=0,gx=640,gy=1,gz=1,signal={handle=9}");
    let tails = [
        ["0x7f10".to_owned(), "0x7f20".into()],
        ["0 0x7f10".into(), "1 0x7f20".into()],
        ["0 0000021300007010".into(), "1 0000021300007020".into()],
        ["0 1a2b10".into(), "1 1a2b20".into()],
        ["0 0".into(), "1 0".into()],
        [format!("0 0 {bare}"), format!("1 0 {bare}")],
        [format!("0 0 {named}"), format!("1 0 {named}")],
    ];
    for [first, second] in tails {
        for agent in ["{202}", "{handle=202,name=Radeon RX 580}"] {
            let text = format!(
                "=====hsa Kernel Timestamp Output=====\n3\n\
                 &a 0x1 10 20 Radeon RX 580 {agent} {first}\n\
                 b<1, 2> 0x2 15 18 Radeon RX 580 {agent}{second}\n\
                 &a 0x1 30 45 Radeon RX 580 {agent} {first}\n"
            );
            assert!(is_atp(text.as_bytes()));
            let expected = [
                "Radeon RX 580, HSA queue 0, &a, 10+10",
                "Radeon RX 580, HSA queue 0, &a, 30+15",
                "Radeon RX 580, HSA queue 1, b<1, 2>, 15+3",
            ];
            assert_eq!(stages(&text), expected, "{text}");
        }
    }
    for empty in ["", "0\n"] {
        assert_eq!(
            stages(&format!("=====hsa Kernel Timestamp Output=====\n{empty}")),
            [""; 0]
        );
    }
}

#[test]
fn positional_arguments_describe_a_copy_as_named_ones_do() {
    let mut old = edit(HSA, ",name=gfx900", "").replace(",name=AMD&nbsp;Ryzen&nbsp;7", "");
    for name in "dst_agent src_agent copy_agent handle size range dir x y z".split(' ') {
        for start in [';', '{', ','] {
            old = old.replace(&format!("{start}{name}="), &start.to_string());
        }
    }
    assert!(old.contains(";{202};src=0x5500;{101};4096;") && old.contains(";[{64,8,2}];{303};"));
    assert_eq!(stages(&old), stages(HSA));
    let trace = String::from_utf8_lossy(&as_trace(&parse(&old))).into_owned();
    for extra in [
        "bytes\x12\x044096",
        "bytes\x12\x041024",
        "host to device",
        "device to host",
    ] {
        assert!(trace.contains(extra), "{extra:?}");
    }
}

#[test]
fn a_long_name_that_ends_in_digits_is_told_from_the_start_time() {
    let name = "hsa_ven_amd_loader_query_segment_descriptors_v2";
    let text = format!(
        "=====hsa API Trace Output=====\n1\n1\n{name} ( )\n\
         =====hsa Timestamp Output=====\n1\n1\n10001{name}500 600\n"
    );
    assert!(as_text(&parse(text)).contains(&format!("10001 {name} 500 ")));
}

#[test]
fn a_long_device_name_is_told_from_the_size_or_else_with_a_warning() {
    let read = |header: &str, size: &str| {
        let text = format!(
            "{header}\n=====ocl API Trace Output=====\n1\n1\nclEnqueueReadBuffer ( 0x1;0;{size};0 )\n\
             =====ocl Timestamp Output=====\n1\n1\n50 clEnqueueReadBuffer 1 2 4595 \
             CL_COMMAND_READ_BUFFER 1 2 3 4 0 0x1 0 0x2 Radeon_Instinct_Accelerator_MI254090\n"
        );
        let loaded = Session::parse("a.atp", text.as_bytes()).unwrap();
        let end = as_text(&loaded.session)
            .rsplit('_')
            .next()
            .unwrap()
            .to_owned();
        (end, loaded.warnings.len())
    };
    let header = "Device Radeon Instinct Accelerator MI25 Platform Vendor = AMD";
    assert_eq!(read(header, "?"), ("MI25 4090\n".into(), 0));
    assert_eq!(read("", "4090"), ("MI25 4090\n".into(), 0));
    assert_eq!(read("", "?"), ("MI 254090\n".into(), 1));
}

#[test]
fn lines_that_end_in_cr_alone_may_pass_the_limit_of_one_line() {
    let marker = "clBeginPerfMarker name 20000000 group\nclEndPerfMarker 20000001\n";
    let text = format!("{HSA}7\n200000\n{}", marker.repeat(100_000));
    assert!(text.len() > 5 << 20);
    assert!(parse(text.replace('\n', "\r")) == parse(&text));
}

#[test]
fn arguments_may_have_line_breaks_and_a_symbol_may_be_empty() {
    let script = parse(edit(HSA, "--steps=2\n", "-c\nimport os\nsteps=2\n"));
    assert_eq!(
        script,
        parse(edit(HSA, "--steps=2", "-c import os steps=2"))
    );
    let session = parse(edit(HSA, "\tmain\t12", "\t\t12"));
    let back = Session::from_trace("a.pftrace", &super::as_trace(&session)[..]).unwrap();
    assert!(as_text(&back.session).contains("hsa_init\t\t12\t/home/"));
}
