//! `report` and `diff` as HTML and as Markdown.

#[cfg(feature = "extended")]
mod browser;
mod html;
mod markdown;

use stagelight_format::counters::sensors::Sensor;
use stagelight_protos::facts::Telemetry;
use stagelight_protos::facts::account::Subject;
use stagelight_protos::facts::telemetry::Reading;
use stagelight_protos::perfetto::TracePacket;

use super::build::{EPOCH, MS, encode, packet};
use super::script::{GRAPHICS, MAIN, MIB, Script};
use super::{lab_with, stagelight};

/// Each of these would be markup in one of the formats.
const HOSTILE_NAMES: [&str; 6] = [
    "</td></svg></title><script>console.log(1)</script>",
    r#""><img src=x onerror=console.log(2)>"#,
    "a | b \\| c `` d `",
    "@team #1 [link](x) *bold* &amp;",
    "</details><h1>big",
    "two\nlines\u{202e}",
];

/// Runs a command line on the files `old` and `new`, and returns what it prints.
fn output(old: &[u8], new: &[u8], line: &str) -> String {
    let lab = lab_with(&[("old", old), ("new", new)]);
    stagelight(&lab, 0, &Vec::from_iter(line.split(' '))).stdout
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let found = rest.split_once(part);
        (_, rest) = found.unwrap_or_else(|| panic!("{part:?} does not follow in:\n{text}"));
    }
}

fn clock(script: &mut Script, megahertz: f64) {
    let telemetry = Telemetry {
        device: "Card".into(),
        period_ns: 100 * MS,
        readings: vec![Reading {
            sensor: Sensor::Clock.id(),
            value: megahertz,
        }],
        ..Telemetry::default()
    };
    let time = EPOCH + (script.now + 3) * MS;
    script.push(TracePacket {
        stagelight_telemetry: Some(telemetry),
        ..packet(2, time, 0)
    });
}

/// Frames take 2 ms and `blur`. The GPU adds 20 ms to frame 13, and a compile 40 ms to frame 26.
fn game(blur: u64) -> Script {
    let mut script = Script::default();
    for frame in 1..=38 {
        clock(&mut script, if frame == 13 { 1500.0 } else { 2400.0 });
        script.memory(None, if frame == 20 { 192 } else { 64 } * MIB);
        match frame {
            13 => script.frame(blur + 20),
            26 => {
                script
                    .compile(MAIN, 1..41)
                    .buffer(GRAPHICS, 42, 42..42 + blur);
                script.work(GRAPHICS, "label", "post", 42..42 + blur);
                script
                    .work(GRAPHICS, "dispatch", "blur", 42..42 + blur)
                    .end_frame(42 + blur)
            }
            _ => script.frame(blur),
        };
    }
    script
}

/// Each name is a stage that takes `time`, and grows in a stutter. One is the cause of a warning too.
fn with_names(names: &[impl AsRef<str>], time: u64) -> Vec<u8> {
    let mut script = Script::default();
    for frame in 0..12 {
        let each = if frame == 6 { 3 * time } else { time };
        let total = each * names.len() as u64;
        script.buffer(GRAPHICS, 0, 0..total);
        for (name, index) in names.iter().zip(0..) {
            script.work(
                GRAPHICS,
                "label",
                name.as_ref(),
                index * each..(index + 1) * each,
            );
        }
        script.end_frame(total);
    }
    script
        .account(Subject::StagesLost, names[0].as_ref(), 1)
        .bytes()
}

/// These names are long, and grow further when they are escaped.
fn many_long_names() -> Vec<String> {
    Vec::from_iter((0..1500).map(|index| format!("{index}x{}", "\"|€".repeat(300))))
}

/// Frames take 30 to 35 ms, and each hundredth 70 ms. Frame 54,321 takes 500 ms, and the next has
/// the only peak of memory and the only dip of the clock.
fn an_hour() -> Vec<u8> {
    let (mut script, mut bytes) = (Script::default(), Vec::new());
    let mut frame = 0;
    while script.now < 3_600_000 {
        frame += 1;
        if frame % 3 == 1 {
            clock(&mut script, if frame == 54_322 { 300.0 } else { 2400.0 });
        }
        if frame % 30 == 22 || frame == 54_323 {
            script.memory(None, if frame == 54_322 { 900 } else { 64 } * MIB);
        }
        let time = match frame {
            54_321 => 500,
            _ if frame % 100 == 0 => 70,
            _ => 30 + frame * 7 % 6,
        };
        script.buffer(GRAPHICS, 0, 0..time).end_frame(time);
        bytes.extend(encode(&std::mem::take(&mut script.packets)));
    }
    [bytes, script.bytes()].concat()
}
