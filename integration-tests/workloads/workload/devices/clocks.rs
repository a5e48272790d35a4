//! Work on a simulated card whose clock the test disturbs.

use std::time::Duration;

use integration_tests::gpu::Gpu;
use integration_tests::harness::eventually;
use integration_tests::workload::{argument, boot_time, fact, pause};
use integration_tests::{vulkan, workloads};
use sim_driver::{Fault, Record};

use super::record_for;

workloads![scripted];

/// Follows its arguments: `run FAMILY GROUPS TIMES`, `calibrated`, `idle MILLISECONDS`,
/// `pause STEP`, or a fault as JSON. A run is three dispatches of that many groups, back to back.
fn scripted() {
    let gpu = Gpu::default();
    let (kernel, fence) = (gpu.kernel("step"), gpu.fence());
    for line in (0..).map_while(argument::<String>) {
        let number = |word: &str| word.parse::<u32>().unwrap();
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["run", family, groups, times] => {
                let queue = vulkan!(gpu.device.get_device_queue(number(family), 0));
                let buffer = record_for(&gpu, number(family), "work", |commands| {
                    (0..3).for_each(|_| commands.dispatch(&kernel, number(groups), 1));
                });
                for _ in 0..number(times) {
                    gpu.submit_to(queue, &[buffer], fence);
                    gpu.wait(fence);
                    fact("completed", boot_time());
                }
            }
            ["calibrated"] => eventually("a calibration", calibrated_since_last_work),
            ["idle", time] => std::thread::sleep(Duration::from_millis(number(time).into())),
            ["pause", step] => pause(step),
            _ => serde_json::from_str::<Fault>(&line).unwrap().inject(),
        }
    }
}

fn calibrated_since_last_work() -> Option<()> {
    let record = Record::load("simulated.jsonl").unwrap();
    let end = record.commands().last()?.end_ns;
    (record.calibrations.last()?.time_ns >= end).then_some(())
}
