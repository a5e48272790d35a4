//! `stagelight open`. Each test starts the server that it talks to, on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use integration_tests::harness::{Lab, Running, built, eventually};

use super::build::{MS, frames};
use super::{assert_has, lab_with, stagelight};

/// The port is fixed, so `.config/nextest.toml` has these tests take turns.
const ADDRESS: &str = "127.0.0.1:9001";

/// Runs `stagelight` without a browser, and returns once it has printed the address.
fn serve(lab: &Lab, arguments: &[&str]) -> (Running, String) {
    let script = [
        "sh",
        "-c",
        r#"exec "$0" "$@" >address"#,
        &built("stagelight"),
    ];
    let mut command = lab.bare(&[&script, arguments].concat());
    command
        .env_remove("DISPLAY")
        .env_remove("WAYLAND_DISPLAY")
        .env_remove("BROWSER");
    let server = Running::start(command);
    let printed = || {
        Some(
            std::fs::read_to_string(lab.path("address"))
                .ok()?
                .lines()
                .find(|it| it.contains("&referrer="))?
                .to_owned(),
        )
    };
    (server, eventually("the address", printed))
}

fn request(method: &str, path: &str, host: &str, origin: &str) -> Vec<u8> {
    let mut stream = TcpStream::connect(ADDRESS).unwrap();
    write!(
        stream,
        "{method} {path} HTTP/1.1\r\nHost: {host}\r\nOrigin: {origin}\r\n\r\n"
    )
    .unwrap();
    let mut response = Vec::new();
    stream.read_to_end(&mut response).unwrap();
    response
}

#[test]
fn it_serves_that_file_alone_to_that_origin_alone_and_then_ends() {
    let trace = frames(|_| MS).bytes();
    let lab = lab_with(&[("my #1.pftrace", &trace), ("other", b"private")]);
    let (server, address) = serve(&lab, &["open", "my #1.pftrace"]);
    assert_eq!(
        address,
        "https://ui.perfetto.dev/#!/?url=http://127.0.0.1:9001/my__1.pftrace&referrer=stagelight"
    );
    // Browsers open connections that they never use.
    let _idle = TcpStream::connect(ADDRESS).unwrap();
    let (path, ui) = ("/my__1.pftrace", "https://ui.perfetto.dev");
    for (response, status) in [
        (request("GET", "/other", ADDRESS, ui), "404"),
        (
            request("GET", path, ADDRESS, "https://elsewhere.example"),
            "403",
        ),
        (request("GET", path, "elsewhere.example:9001", ui), "403"),
        (request("POST", path, ADDRESS, ui), "405"),
        (request("OPTIONS", path, ADDRESS, ui), "204"),
    ] {
        let response = String::from_utf8(response).unwrap();
        assert!(
            response.starts_with(&format!("HTTP/1.1 {status}")) && response.ends_with("\r\n\r\n"),
            "{response}"
        );
    }
    let response = request("GET", path, ADDRESS, ui);
    let head = String::from_utf8_lossy(response.strip_suffix(&trace[..]).unwrap());
    assert_has(
        &head,
        "Access-Control-Allow-Origin: https://ui.perfetto.dev\r\n",
    );
    server.finish_cleanly();
}

#[test]
fn it_starts_the_users_browser_and_names_what_is_in_the_way() {
    let lab = lab_with(&[
        ("trace", &frames(|_| MS).bytes()),
        ("notes", b"words"),
        ("browser", b"#!/bin/sh\necho \"$1\" >opened"),
    ]);
    assert_has(
        &stagelight(&lab, 2, &["open", "notes"]).stderr,
        "not a Perfetto trace",
    );
    let in_the_way = TcpListener::bind(ADDRESS).unwrap();
    assert_has(
        &stagelight(&lab, 2, &["open", "trace"]).stderr,
        "cannot listen on 127.0.0.1:9001",
    );
    drop(in_the_way);

    let script = r#"cp browser b; chmod +x b; BROWSER=./b exec "$0" open trace"#;
    let server = Running::start(lab.bare(&["sh", "-c", script, &built("stagelight")]));
    eventually("the browser", || {
        std::fs::read_to_string(lab.path("opened"))
            .ok()
            .filter(|it| it.contains("9001/trace&"))
    });
    server.signal(libc::SIGINT);
    assert_eq!(server.finish().status.code(), Some(130));
}

#[cfg(feature = "extended")]
#[test]
fn the_perfetto_ui_in_chromium_loads_what_record_opens() {
    use integration_tests::harness::tool;

    let lab = lab_with(&[]);
    let mut command = lab.bare(&[
        "node",
        concat!(env!("CARGO_MANIFEST_DIR"), "/tools/browse.mjs"),
    ]);
    command
        .arg(tool("ui"))
        .arg(tool("playwright"))
        .arg(lab.path("origin"));
    let mut browser = Running::start(command);
    browser.reach("serving");
    let ui = std::fs::read_to_string(lab.path("origin")).unwrap() + "/?testing=1";
    let workload = built("workload");
    let (server, address) = serve(
        &lab,
        &[
            "record",
            "-o",
            "t.pftrace",
            "--open",
            "--ui",
            &ui,
            "--",
            &workload,
            "five_dispatches",
        ],
    );
    browser.send(format!("{address}\n").as_bytes());
    assert_eq!(
        browser.finish_cleanly().fact::<String>("slices"),
        "work outer middle inner a b c d e"
    );
    server.finish_cleanly();
}

#[test]
fn it_serves_an_atp_file_as_convert_would_write_it() {
    let lab = lab_with(&[("a.atp", include_bytes!("../atp/files/hsa.atp"))]);
    stagelight(&lab, 0, &["convert", "a.atp", "-o", "a.pftrace"]);
    let (server, _) = serve(&lab, &["open", "a.atp"]);
    let response = request("GET", "/a.atp", ADDRESS, "https://ui.perfetto.dev");
    assert!(response.ends_with(&std::fs::read(lab.path("a.pftrace")).unwrap()));
    assert!(server.finish().status.success());
}

#[test]
fn it_goes_to_a_frame_or_says_which_there_are() {
    let lab = lab_with(&[("game.pftrace", &super::frame_rules::game().bytes())]);
    for (frame, view) in [
        ("21", "&visStart=5192500000&visEnd=5237500000&referrer"),
        ("1", "&visStart=5000000000&visEnd=5012500000&"),
    ] {
        _ = std::fs::remove_file(lab.path("address"));
        let (server, address) = serve(&lab, &["open", "game.pftrace", "--frame", frame]);
        assert_has(&address, view);
        request("GET", "/game.pftrace", ADDRESS, "https://ui.perfetto.dev");
        server.finish_cleanly();
    }
    let command = lab.bare(&[
        &built("stagelight"),
        "open",
        "game.pftrace",
        "--frame",
        "999",
    ]);
    crate::exits(2, command).assert_says("it has no frame 999: its frames go from 1 to 100");
}
