//! The loader, and what each device can do.

use stagelight_driver::inspect::{Abilities, Loader, QueueFamily};

use super::{Diagnosis, Trouble};
use crate::internal::{self, Answer, Child};

pub fn examine(diagnosis: &mut Diagnosis) {
    let loader = Loader::find();
    if let Some(loader) = loader {
        diagnosis.ok("loader", format!("Vulkan {}", loader.version()));
    }
    let subject = loader.map_or("loader", |_| "devices");
    let child = Child::new(&[&internal::NAME, &"devices"]);
    let devices = match child
        .and_then(|child| child.without_layer().ask::<Answer<Vec<Abilities>>>())
    {
        Ok(Ok(devices)) => devices,
        Ok(Err(cause)) => return diagnosis.fault(subject, Trouble::new(&cause, cause.remedy())),
        Err(error) => {
            let remedy = "that was without the layer; VK_LOADER_DEBUG=driver names the drivers, \
                          and VK_DRIVER_FILES picks one";
            return diagnosis.fault(subject, Trouble::new(format!("{error:#}"), remedy));
        }
    };
    for (index, device) in devices.iter().enumerate() {
        let subject = format!("device {index}");
        diagnosis.ok(&subject, describe(device));
        if !can_be_timed(device) {
            let cause = "no graphics or compute queue has timestamps, so its work is only counted";
            diagnosis.fault(
                &subject,
                Trouble::new(cause, "use a newer driver, or another device"),
            );
        } else if !device.calibrated_timestamps {
            let cause = "slices may stand a few milliseconds early beside CPU tracks; their \
                         durations are not affected";
            let remedy = "a newer driver may have VK_KHR_calibrated_timestamps";
            diagnosis.note(&subject, Trouble::new(cause, remedy));
        }
    }
    if devices.iter().all(|device| device.is_software) {
        let remedy = "if there is a GPU, install its Vulkan driver; a container needs /dev/dri or \
                      NVIDIA's container toolkit";
        let cause = "there is only a software driver, so times are the CPU's";
        diagnosis.note("devices", Trouble::new(cause, remedy));
    }
    diagnosis.devices = devices;
}

pub fn can_be_timed(device: &Abilities) -> bool {
    let general = |family: &&QueueFamily| matches!(&*family.role, "Graphics" | "Compute");
    let mut families = device.queue_families.iter().filter(general);
    families.any(|family| family.timestamp_bits > 0)
}

fn describe(device: &Abilities) -> String {
    let place = device
        .pci_address
        .as_ref()
        .map_or_else(String::new, |address| format!(" at {address}"));
    let driver = device
        .driver
        .as_ref()
        .map_or_else(String::new, |driver| format!(", {driver}"));
    let mut lines = vec![
        format!("{}{place}, GPU id {}", device.name, device.gpu_id),
        format!("Vulkan {}{driver}", device.vulkan),
    ];
    lines.extend(device.queue_families.iter().map(|family| {
        let (role, first) = (&family.role, family.first);
        let queues = match family.queues {
            ..=1 => format!("{role} {first}"),
            many => format!("{role} {first} to {}", first + many - 1),
        };
        match family.timestamp_bits {
            0 => format!("{queues}: no timestamps"),
            bits => format!(
                "{queues}: timestamps of {bits} bits, {} ns a tick",
                device.tick_ns
            ),
        }
    }));
    let calibration = if device.calibrated_timestamps {
        "yes"
    } else {
        "no"
    };
    let why_none = device.no_hardware_counters.as_ref();
    let why_none = why_none.map_or_else(String::new, |reason| format!(": {reason}"));
    lines.extend([
        format!("calibrated timestamps: {calibration}"),
        format!(
            "counters: {} statistics, {} from hardware{why_none}",
            device.pipeline_statistics, device.hardware_counters
        ),
        format!(
            "VSync times: {}",
            device.display_timing.as_deref().unwrap_or("no")
        ),
    ]);
    lines.join("\n")
}
