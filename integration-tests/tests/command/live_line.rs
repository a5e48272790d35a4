//! The line that `record` keeps at the bottom of a terminal, as an emulator of one shows it.

use integration_tests::harness::{Lab, Running, Traced, built, config, eventually};
use sim_driver::Card;

use crate::workload;

const ROWS: usize = 8;

/// `script` runs the shell's command on a terminal, and keeps what that was sent in a file.
fn on_terminal(lab: &Lab, command: &str) -> Running {
    let command = format!("stty -echo rows {ROWS} cols 100; {command}");
    let mut script = lab.bare(&["script", "-qefc", &command, "terminal"]);
    script.env("TERM", "xterm").env("SHELL", "/bin/bash");
    Running::start(script)
}

fn record(flags: &str, program: &str) -> String {
    format!(
        "{} record -o trace.pftrace {flags} -- {program}",
        built("stagelight")
    )
}

fn screen(lab: &Lab, more: &str) -> Vec<String> {
    let [rows, columns] = [ROWS as u16, 100].map(|size| size.try_into().unwrap());
    let mut terminal = vt100::Parser::new(rows, columns, 0);
    let sent = std::fs::read(lab.path("terminal")).unwrap_or_default();
    let sent = String::from_utf8_lossy(&sent);
    terminal.process(sent.split("\nScript done").next().unwrap().as_bytes());
    terminal.process(more.as_bytes());
    terminal.screen().rows(0, 100).collect()
}

fn await_line(lab: &Lab, part: &str) -> Vec<String> {
    eventually(part, || {
        Some(screen(lab, "")).filter(|rows| rows[ROWS - 1].contains(part))
    })
}

#[track_caller]
fn assert_whole_screen_scrolls(lab: &Lab) {
    let rows = screen(lab, &format!("{}end", "\r\n".repeat(2 * ROWS)));
    assert_eq!(rows.concat() + &rows[ROWS - 1], "endend", "{rows:#?}");
}

#[test]
fn the_line_has_the_figures_and_leaves_the_programs_output_as_it_is() {
    let lab = Lab::simulated([Card::discrete().with_display(16_000_000)]);
    let _traced = Traced::start(&lab);
    for service in ["", "--system"] {
        let program = format!(
            "sh -c 'seq 20; printf half; {} limited 6000 >/dev/null & read _; kill $!; seq 21 24'",
            workload()
        );
        let mut running = on_terminal(&lab, &record(service, &program));
        let rows = await_line(&lab, " a frame · ");
        assert_eq!(
            rows[..ROWS - 1],
            ["15", "16", "17", "18", "19", "20", "half"]
        );
        let parts = Vec::from_iter(rows[ROWS - 1].split(" · "));
        let [rate, gpu, stages, size] = parts[..] else {
            panic!("{parts:?}")
        };
        assert!(
            rate.ends_with(" fps") && gpu.starts_with("GPU "),
            "{parts:?}"
        );
        assert!(
            stages.ends_with(" stages") && size.ends_with('B'),
            "{parts:?}"
        );
        running.send(b"\n");
        running.finish_paused();
        let text = screen(&lab, "").join("\n");
        assert!(
            text.contains("half21\n22\n23\n24\nstagelight: wrote") && !text.contains("fps"),
            "{text}"
        );
        assert_whole_screen_scrolls(&lab);
        std::fs::remove_file(lab.path("terminal")).unwrap();
    }
}

#[test]
fn a_loss_comes_first_and_a_program_that_takes_the_terminal_gets_all_of_it() {
    let lab = Lab::simulated([Card::discrete()]);
    let program = format!(
        "sh -c '{} lose 2>/dev/null; read _; stty -icanon; read _'",
        built("scripted")
    );
    let mut running = on_terminal(&lab, &record("", &program));
    let line = await_line(&lab, " LOST · ").remove(ROWS - 1);
    let lost: u64 = line["stagelight: ".len()..]
        .split(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    running.send(b"\n");
    eventually("the line to go", || {
        screen(&lab, "")[ROWS - 1].is_empty().then_some(())
    });
    assert_whole_screen_scrolls(&lab);
    running.send(b"\n");
    running.finish_paused();
    assert_eq!(lab.trace().missing()[0].1, lost);
}

#[test]
fn ctrl_z_gives_the_shell_its_whole_terminal() {
    let lab = Lab::simulated([Card::discrete()]);
    let job = record("", "sh -c 'read _'");
    let mut running = on_terminal(&lab, &format!("set -m; {job}; touch stopped; read _; fg"));
    await_line(&lab, "0 stages");
    running.send(b"\x1a");
    eventually("the job to stop", || {
        lab.path("stopped").exists().then_some(())
    });
    eventually("the line to go", || {
        (!screen(&lab, "").concat().contains("0 stages")).then_some(())
    });
    assert_whole_screen_scrolls(&lab);
    running.send(b"\n");
    await_line(&lab, "0 stages");
    running.send(b"\n");
    running.finish_paused();
}

#[test]
fn nothing_is_drawn_on_request_on_a_dumb_terminal_or_into_a_file() {
    let lab = Lab::simulated([Card::discrete()]);
    let commands = [
        record("--no-live-line", "sleep 1"),
        format!("TERM=dumb {}", record("", "sleep 1")),
        format!("{} 2>&1 | cat", record("", "sleep 1")),
    ];
    let output = on_terminal(&lab, &commands.join("; "))
        .finish_paused()
        .stdout;
    assert_eq!(output.matches("no trace was written").count(), 3);
    assert!(!output.contains('\x1b'), "{output:?}");
}

#[test]
fn nothing_is_drawn_while_traced_keeps_its_packets_to_the_end() {
    let lab = Lab::simulated([Card::discrete()]);
    let _traced = Traced::start(&lab);
    std::fs::write(lab.path("config"), config("")).unwrap();
    let program = format!("{} 'work step' 'sleep 1500'", built("scripted"));
    let finished = on_terminal(&lab, &record("--system -c config", &program)).finish_paused();
    assert!(!finished.stdout.contains('\x1b'), "{finished}");
    assert_eq!(lab.trace().named("step").len(), 1);
}

#[test]
fn output_scrolls_on_after_the_program_has_moved_into_the_last_row() {
    let lab = Lab::simulated([Card::discrete()]);
    let program = r#"sh -c 'read _; printf "\033[99;1H\033[2Kfirst"; read _; seq 3'"#;
    let mut running = on_terminal(&lab, &record("", program));
    await_line(&lab, "0 stages");
    running.send(b"\n");
    eventually("room", || {
        (screen(&lab, "")[ROWS - 2] == "first").then_some(())
    });
    running.send(b"\n");
    running.finish_paused();
    assert!(screen(&lab, "").join("\n").contains("first1\n2\n3\n"));
}

#[test]
fn a_terminal_that_takes_nothing_does_not_hold_up_the_trace() {
    let lab = Lab::simulated([Card::discrete()]);
    let program = format!("{} 'work step' 'sleep 600000'", built("scripted"));
    let mut running = on_terminal(&lab, &record("--duration=4s", &program));
    await_line(&lab, " stages");
    running.send(b"\x13");
    eventually("the trace", || {
        lab.path("trace.pftrace").exists().then_some(())
    });
    running.send(b"\x11");
    running.finish_paused();
}
