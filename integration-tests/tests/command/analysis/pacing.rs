//! Which programs that leave the GPU idle are paced, and which are starved.

use stagelight_analysis::{Filter, FrameReport, Report, Trace};

use super::script::{GRAPHICS, Script};

/// Plays 120 frames whose milliseconds go round `lengths`. Each ends with a millisecond on the GPU,
/// and its thread has run for `running_us` before that. The process runs for `busy` times as long.
fn play(lengths: &[u64], running_us: u64, busy: u64) -> FrameReport {
    let mut script = Script::default();
    script.submit_after_running(0, 1, busy);
    for (frame, &length) in (1..=120).zip(lengths.iter().cycle()) {
        script.submit_after_running(length - 1, 1 + frame * running_us, busy);
        script
            .buffer(GRAPHICS, length - 1, length - 1..length)
            .end_frame(length);
    }
    let trace = Trace::read(&script.bytes()[..]).unwrap();
    Report::new(&trace, &Filter::default()).frames.remove(0)
}

#[test]
fn a_program_that_sleeps_at_any_steady_rate_is_paced() {
    let frames = play(&[37], 500, 1);
    assert!(frames.paced);
    let parts = frames.cpu.unwrap();
    assert!(parts.running.abs_diff(60_000_000) < 2_000_000, "{parts:?}");
    assert_eq!(parts.running + parts.not_running, 120 * 36_000_000);
}

#[test]
fn a_busy_game_with_time_to_spare_is_paced_at_a_rate_that_people_choose() {
    assert!(play(&[20], 12_000, 4).paced);
    assert!(!play(&[20], 19_000, 4).paced);
}

#[test]
fn a_program_that_presents_twice_for_each_frame_is_paced_in_its_long_ones() {
    let frames = play(&[2, 38], 200, 1);
    assert!(frames.paced && !frames.slow.is_empty() && frames.slow.iter().all(|frame| frame.paced));
}

#[test]
fn a_thread_that_waits_for_another_or_for_a_cpu_is_starved() {
    assert!(!play(&[37], 500, 74).paced);
    assert!(!play(&[48], 8000, 1).paced);
}

#[test]
fn neither_a_hitch_that_keeps_coming_nor_an_unsteady_rate_is_a_pace() {
    let frames = play(&[2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 300], 100, 1);
    assert!(!frames.paced && frames.slow.iter().map(|frame| frame.paced).eq([false; 10]));
    assert!(!play(&Vec::from_iter(20..140), 100, 1).paced);
}
