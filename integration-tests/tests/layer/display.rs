//! The VSync track, against the times at which the simulated display showed each frame.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ash::vk::DriverId;
use integration_tests::harness::{Finished, Lab, Running, Traced, built, config, sql};
use serde::Deserialize;
use sim_driver::record::Present;
use sim_driver::{Card, Extension, HostClock, Record};

const REFRESH_NS: u64 = 4_000_000;
/// What converting between two clocks may cost on a loaded machine. It is far below a refresh.
const EXACT_NS: u64 = 300_000;

const IMMEDIATE: &str = "0";
const MAILBOX: &str = "1";
const FIFO: &str = "2";

const PRESENT_TIMING: &[Extension] = &[Extension::PresentTiming, Extension::PresentId2];
const DISPLAY_TIMING: &[Extension] = &[Extension::DisplayTiming];
const PRESENT_WAIT: &[Extension] = &[Extension::PresentWait, Extension::PresentId];
const PRESENT_WAIT_2: &[Extension] = &[Extension::PresentWait2, Extension::PresentId2];
const ALL: [&[Extension]; 4] = [PRESENT_TIMING, DISPLAY_TIMING, PRESENT_WAIT, PRESENT_WAIT_2];

fn card(sources: &[&[Extension]]) -> Card {
    Card::discrete()
        .with_display(REFRESH_NS)
        .with(&sources.concat())
}

#[derive(Clone, Debug, Deserialize)]
struct Vsync {
    track: String,
    frame: u64,
    time: u64,
}

struct Outcome {
    run: Finished,
    vsyncs: Vec<Vsync>,
    lost: u64,
    unknown: u64,
    truth: Record,
}

fn record(card: Card, flags: &[&str], workload: &[&str]) -> Outcome {
    let is_gamescope = card.display.is_gamescope;
    let lab = Lab::simulated([card]);
    let display = built("workload");
    let program = [&[&*display], workload].concat();
    let mut command = lab.record(flags, &program);
    command.envs(is_gamescope.then_some(("GAMESCOPE_WAYLAND_DISPLAY", "gamescope-0")));
    let run = Running::start(command).finish_cleanly();
    Outcome::read(run, &lab.path("trace.pftrace"), lab.truth())
}

/// The instants, how many events were lost, and how many times are unknown. The trace must have no
/// error.
fn read_trace(trace: &Path) -> (Vec<Vsync>, [u64; 2]) {
    let total = |name| {
        format!(
            "select cast(ifnull(max(value), 0) as int) as total from counter c
             join track t on t.id = c.track_id where t.name = 'stagelight {name}'"
        )
    };
    let queries = [
        "select t.name as track, extract_arg(s.arg_set_id, 'debug.frame') as frame, s.ts as time
         from slice s join process_track t on t.id = s.track_id
         where s.name = 'VSync' and s.category = 'vulkan.display' and s.dur = 0 order by frame",
        &total("events lost from gpu.renderstages"),
        &total("vsync times unknown"),
        "select name from stats where value > 0 and severity != 'info'",
    ];
    let [vsyncs, lost, unknown, errors] = sql(trace, &queries).try_into().unwrap();
    assert!(errors.is_empty(), "{errors:?}");
    (
        serde_json::from_value(vsyncs.into()).unwrap(),
        [lost, unknown].map(|rows| rows[0]["total"].as_u64().unwrap()),
    )
}

impl Outcome {
    fn read(run: Finished, trace: &Path, truth: Record) -> Self {
        let (vsyncs, [lost, unknown]) = read_trace(trace);
        Self {
            run,
            vsyncs,
            lost,
            unknown,
            truth,
        }
    }

    /// When each frame was shown.
    fn shown(&self) -> BTreeMap<u64, u64> {
        let presents = self.truth.presents.iter();
        presents
            .filter_map(|it| Some((it.frame, it.shown_ns?)))
            .collect()
    }

    fn frames(&self) -> Vec<u64> {
        self.vsyncs.iter().map(|it| it.frame).collect()
    }

    #[track_caller]
    fn assert_times(&self, track: &str) {
        let shown = self.shown();
        for vsync in &self.vsyncs {
            assert_eq!(vsync.track, track);
            let truth = shown[&vsync.frame];
            // How late a poll comes depends on the machine's load.
            let right = match track.ends_with("(approximate)") {
                true => vsync.time >= truth,
                false => vsync.time.abs_diff(truth) <= EXACT_NS,
            };
            assert!(right, "{vsync:?} was shown at {truth}");
        }
    }

    /// The trace has every frame that was shown, at its time, and no other.
    #[track_caller]
    fn assert_whole(&self, track: &str) {
        assert_eq!(self.frames(), Vec::from_iter(self.shown().into_keys()));
        assert!(!self.vsyncs.is_empty());
        assert_eq!(self.lost, 0);
        self.assert_times(track);
    }

    /// Lists the extensions for presentation that the device was created with.
    fn sources(&self) -> Vec<Extension> {
        let all = BTreeSet::from_iter(ALL.concat()).into_iter();
        all.filter(|&extension| self.enabled(extension)).collect()
    }

    fn enabled(&self, extension: Extension) -> bool {
        let name = extension.name().to_str().unwrap();
        self.truth.devices[0].extensions.iter().any(|it| it == name)
    }
}

#[test]
fn present_timing_comes_first_and_its_own_clock_is_converted() {
    let outcome = record(card(&ALL), &[], &["frames", "10", FIFO]);
    outcome.assert_whole("VSync 0");
    assert_eq!(outcome.vsyncs.len(), 20);
    assert!(!outcome.enabled(Extension::DisplayTiming));
    assert!(!outcome.truth.presents.iter().any(|it| it.adds_a_submit));
}

#[test]
fn results_that_complete_together_are_all_read() {
    let outcome = record(card(&[PRESENT_TIMING]), &[], &["burst"]);
    outcome.assert_whole("VSync 0");
    assert_eq!(outcome.vsyncs.len(), 40);
}

#[test]
fn under_gamescope_only_display_timing_is_added_and_read_with_exact_counts() {
    for driver in [DriverId::MESA_RADV, DriverId::NVIDIA_PROPRIETARY] {
        let mut card = card(&ALL).driven_by(driver, 600 << 22);
        card.display.is_gamescope = true;
        let outcome = record(card, &[], &["frames", "20", FIFO]);
        outcome.assert_whole("VSync 0");
        assert_eq!(outcome.sources(), [Extension::DisplayTiming]);
    }
}

#[test]
fn mesa_gets_no_timing_while_it_presents_in_software() {
    let lab = Lab::simulated([card(&ALL).driven_by(DriverId::MESA_RADV, 26 << 22)]);
    let mut command = lab.record(&[], &[&built("workload"), "frames", "4", FIFO]);
    command.env("MESA_VK_WSI_DEBUG", "noshm,sw");
    let run = Running::start(command).finish_cleanly();
    let sources = Outcome::read(run, &lab.path("trace.pftrace"), lab.truth()).sources();
    assert!(sources.contains(&Extension::PresentWait), "{sources:?}");
    for timing in [Extension::PresentTiming, Extension::DisplayTiming] {
        assert!(!sources.contains(&timing), "{sources:?}");
    }
}

#[test]
fn a_driver_gets_only_the_sources_that_are_known_to_be_safe_on_it() {
    use Extension::{PresentId, PresentId2, PresentTiming, PresentWait};
    let modern = [PresentId, PresentId2, PresentTiming, PresentWait];
    for (driver, release, flags, sources) in [
        (
            DriverId::NVIDIA_PROPRIETARY,
            590,
            &[][..],
            &[PresentId, PresentWait][..],
        ),
        (DriverId::NVIDIA_PROPRIETARY, 595, &[], &modern),
        (DriverId::AMD_OPEN_SOURCE, 1, &[], &[]),
        (
            DriverId::AMD_OPEN_SOURCE,
            1,
            &["--vsync-any-driver"],
            &modern,
        ),
    ] {
        let card = card(&ALL).driven_by(driver, release << 22);
        let outcome = record(card, flags, &["frames", "4", FIFO]);
        assert_eq!(outcome.sources(), sources, "{driver:?} {release}");
        assert_eq!(outcome.vsyncs.len(), if sources.is_empty() { 0 } else { 8 });
    }
}

#[test]
fn more_frames_than_the_results_queue_holds_are_timed_on_a_host_clock() {
    let mut card = card(&[PRESENT_TIMING]);
    card.display.host_clock = Some(HostClock::MonotonicRaw);
    let outcome = record(card, &[], &["frames", "300", IMMEDIATE]);
    outcome.assert_whole("VSync 0");
    assert_eq!(outcome.vsyncs.len(), 600);
}

#[test]
fn display_timing_is_never_read_while_the_program_waits_for_an_image() {
    let outcome = record(
        card(&[DISPLAY_TIMING, PRESENT_WAIT]),
        &[],
        &["frames", "20", FIFO],
    );
    outcome.assert_whole("VSync 0");
    assert_eq!(outcome.vsyncs.len(), 40);
}

#[test]
fn an_acquire_may_leave_the_waiting_to_its_semaphore() {
    let mut card = card(&[PRESENT_TIMING]);
    card.display.acquire_blocks = false;
    let outcome = record(card, &[], &["frames", "10", FIFO]);
    outcome.assert_whole("VSync 0");
    assert_eq!(outcome.vsyncs.len(), 20);
}

#[test]
fn frames_that_a_mailbox_replaced_have_no_instant() {
    for source in [PRESENT_TIMING, DISPLAY_TIMING] {
        let mut card = card(&[source]);
        card.display.refresh_ns = 50_000_000;
        let outcome = record(card, &[], &["frames", "30", MAILBOX]);
        outcome.assert_whole("VSync 0");
        assert!(outcome.vsyncs.len() < outcome.truth.presents.len());
    }
    let outcome = record(card(&[PRESENT_WAIT]), &[], &["frames", "30", MAILBOX]);
    assert_eq!(outcome.frames(), [0; 0]);
}

#[test]
fn present_wait_gives_an_approximate_track() {
    let mut untimed_surfaces = card(&[PRESENT_TIMING, PRESENT_WAIT]);
    untimed_surfaces.display.surfaces_are_timed = false;
    for card in [untimed_surfaces, card(&[PRESENT_WAIT_2])] {
        let outcome = record(card, &[], &["frames", "20", FIFO]);
        outcome.assert_whole("VSync 0 (approximate)");
        // Were they all noticed only at the end, they would be a pause of 150 ms late.
        let shown = outcome.shown();
        let delays = outcome.vsyncs.iter().map(|it| it.time - shown[&it.frame]);
        assert!(delays.min().unwrap() < 100_000_000);
    }
}

#[test]
fn swapchains_may_go_out_of_date_and_be_destroyed_with_frames_queued() {
    for (source, suffix) in [(PRESENT_TIMING, ""), (PRESENT_WAIT, " (approximate)")] {
        let outcome = record(card(&[source]), &[], &["resized"]);
        let on_track = |number| {
            let name = format!("VSync {number}{suffix}");
            let vsyncs = outcome.vsyncs.iter().filter(|it| it.track == name);
            Vec::from_iter(vsyncs.map(|it| it.frame))
        };
        assert_eq!(on_track(0), [1, 2, 3, 4, 10, 11, 12, 13]);
        assert_eq!(on_track(1)[..3], [5, 6, 7]);
        assert_eq!(outcome.vsyncs.len() as u64 + outcome.unknown, 13);
        let shown = outcome.shown();
        assert!(outcome.frames().iter().all(|it| shown.contains_key(it)));
    }
}

#[test]
fn one_present_to_two_swapchains_shows_on_both_tracks() {
    for (source, suffix) in [
        (PRESENT_TIMING, ""),
        (DISPLAY_TIMING, ""),
        (PRESENT_WAIT_2, " (approximate)"),
    ] {
        let mut outcome = record(card(&[source]), &[], &["two_swapchains"]);
        let (vsyncs, presents) = (
            std::mem::take(&mut outcome.vsyncs),
            outcome.truth.presents.clone(),
        );
        for swapchain in 0..2 {
            let track = format!("VSync {swapchain}{suffix}");
            outcome.vsyncs = vsyncs
                .iter()
                .filter(|it| it.track == track)
                .cloned()
                .collect();
            // The driver numbers each swapchain's part in a present, and the trace the whole.
            let own = presents.iter().filter(|it| it.swapchain == swapchain);
            let renumbered = own.map(|it| Present {
                frame: it.frame.div_ceil(2),
                ..it.clone()
            });
            outcome.truth.presents = renumbered.collect();
            assert_eq!(outcome.frames(), [1, 2, 3, 4, 5, 6]);
            outcome.assert_whole(&track);
        }
    }
}

#[test]
fn without_a_source_or_when_switched_off_there_is_no_track_and_nothing_is_added() {
    for (card, flags) in [(card(&[]), &[][..]), (card(&ALL), &["--vsync=false"])] {
        let outcome = record(card, flags, &["frames", "4", FIFO]);
        assert_eq!(outcome.frames(), [0; 0]);
        assert_eq!(outcome.shown().len(), 8);
        assert!(outcome.truth.presents.iter().all(|it| it.chain.is_empty()));
        assert!(!ALL.concat().into_iter().any(|it| outcome.enabled(it)));
    }
}

#[test]
fn a_program_that_times_its_own_frames_keeps_its_results() {
    let ids: Vec<u64> = (100..180).step_by(10).collect();
    for workload in ["own_present_timing", "own_display_timing"] {
        let outcome = record(card(&ALL), &[], &[workload]);
        assert_eq!(outcome.run.facts::<u64>("told"), ids);
        outcome.assert_whole("VSync 0");
    }
}

#[test]
fn a_program_that_has_present_ids_gets_none_from_us() {
    for (sources, workload, track, frames) in [
        (
            &[PRESENT_WAIT][..],
            "own_present_wait",
            "VSync 0 (approximate)",
            8,
        ),
        (&[PRESENT_WAIT], "own_ids", "VSync 0 (approximate)", 8),
        (&ALL, "own_ids", "VSync 0", 9),
    ] {
        let outcome = record(card(sources), &[], &[workload]);
        let ids = Vec::from_iter(outcome.truth.presents.iter().map(|it| it.id));
        assert_eq!(ids, [100, 110, 120, 130, 140, 150, 160, 170, 0]);
        assert_eq!(outcome.frames(), Vec::from_iter(1..=frames));
        outcome.assert_times(track);
    }
}

#[test]
fn presents_are_left_alone_outside_a_session() {
    let lab = Lab::simulated([card(&ALL)]);
    let traced = Traced::start(&lab);
    let mut program = Running::start(lab.run(&[], &[&built("workload"), "in_three_parts"]));
    program.reach("before");
    traced.wait_for_producer();
    let session = traced.session(&config(""));
    program.resume();
    program.reach("during");
    let trace = session.stop_unread();
    let outcome = Outcome::read(program.finish_cleanly(), &trace, lab.truth());
    let changed = outcome
        .truth
        .presents
        .iter()
        .filter(|it| !it.chain.is_empty());
    assert_eq!(Vec::from_iter(changed.map(|it| it.frame)), [6, 7, 8, 9, 10]);
    // A time is read in a later present, so the last frames' come too late for the session.
    assert_eq!(outcome.frames().first(), Some(&6));
    assert!(outcome.unknown > 0 && outcome.lost == 0);
    assert_eq!(outcome.vsyncs.len() as u64 + outcome.unknown, 5);
    outcome.assert_times("VSync 0");
}

#[track_caller]
fn assert_additions_are_hidden(lab: &Lab) {
    let program = [
        &built("workload"),
        "display_commands_found",
        "vkQueuePresentKHR",
        "vkGetCalibratedTimestampsKHR",
        "vkGetPastPresentationTimingEXT",
        "vkGetPastPresentationTimingGOOGLE",
        "vkGetPhysicalDeviceSurfaceCapabilities2KHR",
        "vkGetPhysicalDeviceSurfaceFormats2KHR",
        "vkGetRefreshCycleDurationGOOGLE",
        "vkGetSwapchainTimeDomainPropertiesEXT",
        "vkGetSwapchainTimingPropertiesEXT",
        "vkSetSwapchainPresentTimingQueueSizeEXT",
        "vkWaitForPresent2KHR",
        "vkWaitForPresentKHR",
    ];
    let [alone, with_us] = [lab.bare(&program), lab.run(&[], &program)].map(|command| {
        let run = Running::start(command).finish_cleanly();
        run.facts::<(String, bool, bool)>("found")
    });
    assert_eq!(alone[0], ("vkQueuePresentKHR".into(), true, true));
    assert_eq!(with_us, alone);
}

#[test]
fn the_program_finds_no_command_that_we_brought() {
    for source in ALL {
        assert_additions_are_hidden(&Lab::simulated([card(&[source])]));
    }
}

#[test]
#[cfg(feature = "extended")]
fn software_drivers_present_under_validation_with_no_track() {
    use integration_tests::harness::Driver;

    for driver in [Driver::NewLavapipe, Driver::SwiftShader] {
        assert_additions_are_hidden(&Lab::on(driver.clone()).with_validation(false));
        let lab = Lab::on(driver);
        let program = [&built("workload"), "frames", "5", FIFO];
        Running::start(lab.record(&[], &program)).finish_cleanly();
        let (vsyncs, missing) = read_trace(&lab.path("trace.pftrace"));
        assert!(vsyncs.is_empty() && missing == [0; 2], "{vsyncs:?}");
    }
}
