//! The readers on made-up trees, which have the layouts of real ones.

use std::fs;
use std::os::unix::fs::symlink;

use stagelight_format::counters::sensors::Sensor::{self, *};
use stagelight_format::timeline::{GpuIdentity, PciAddress};
use tempfile::TempDir;

use crate::{Card, Poller, Roots};

const SECOND: u64 = 1_000_000_000;

struct Tree(TempDir);

impl Tree {
    fn new(driver: &str, files: &[(&str, &str)]) -> Self {
        let tree = Self(TempDir::new().unwrap());
        tree.set(
            "device/uevent",
            format!("DRIVER={driver}\nPCI_SLOT_NAME=0000:0b:00.0\n"),
        );
        files.iter().for_each(|(name, text)| tree.set(name, text));
        tree
    }

    fn set(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.0.path().join("class/drm/card1").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Gives the process a descriptor of the card, with these lines of fdinfo.
    fn set_client(&self, descriptor: u32, client: u32, lines: &str) {
        self.set("device/drm/renderD129/dev", "");
        let [links, texts] = ["fd", "fdinfo"].map(|name| self.0.path().join(name));
        [&links, &texts]
            .into_iter()
            .for_each(|path| fs::create_dir_all(path).unwrap());
        _ = symlink("/dev/dri/renderD129", links.join(descriptor.to_string()));
        let text = format!("pos:\t0\ndrm-client-id:\t{client}\ndrm-pdev:\t0000:0b:00.0\n{lines}");
        fs::write(texts.join(descriptor.to_string()), text).unwrap();
    }

    fn card(&self) -> Result<Card, String> {
        let pci = Some(PciAddress {
            domain: 0,
            bus: 11,
            device: 0,
            function: 0,
        });
        let gpu = GpuIdentity {
            pci,
            uuid: None,
            vendor_id: 0,
            device_id: 0,
            name: String::new(),
        };
        Card::find(
            &gpu,
            &Roots {
                sysfs: self.0.path().into(),
                fdinfo: self.0.path().join("fdinfo"),
            },
        )
    }

    fn poller(&self, sensors: &[Sensor]) -> Poller {
        Poller::new(&self.card().unwrap(), sensors.iter().copied().collect())
    }
}

#[track_caller]
fn values(poller: &mut Poller, now: u64) -> Vec<f64> {
    poller
        .poll(now)
        .into_iter()
        .map(|(_, value)| value.unwrap())
        .collect()
}

fn metrics(version: [u8; 2], fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut table = vec![0; 264];
    for (offset, bytes) in [(2, &version[..])].iter().chain(fields) {
        table[*offset..][..bytes.len()].copy_from_slice(bytes);
    }
    table
}

#[test]
fn a_card_is_found_by_its_address_and_another_driver_is_named() {
    let tree = Tree::new("nouveau", &[]);
    assert!(
        tree.card()
            .is_err_and(|cause| cause.contains("\"nouveau\" is not supported"))
    );
    tree.set(
        "device/uevent",
        "DRIVER=amdgpu\nPCI_SLOT_NAME=0000:0c:00.0\n",
    );
    assert!(
        tree.card()
            .is_err_and(|cause| cause.ends_with("has no card at 0000:0b:00.0"))
    );
}

#[test]
fn amdgpus_power_has_two_names() {
    for name in ["power1_average", "power1_input"] {
        let tree = Tree::new(
            "amdgpu",
            &[(&format!("device/hwmon/hwmon7/{name}"), "41000000\n")],
        );
        assert_eq!(values(&mut tree.poller(&[Power]), 0), [41.0]);
    }
}

#[test]
fn each_version_of_gpu_metrics_gives_its_reasons() {
    let [power, hotspot, other] = [1, 1 << 36, 1 << 57].map(u64::to_ne_bytes);
    for (table, expected) in [
        (metrics([1, 3], &[(112, &power)]), [1.0, 0.0, 0.0]),
        (
            metrics([1, 3], &[(6, &45u16.to_ne_bytes()), (112, &hotspot)]),
            [0.0; 3],
        ),
        (
            metrics([1, 3], &[(6, &109u16.to_ne_bytes()), (112, &hotspot)]),
            [0.0, 1.0, 0.0],
        ),
        (metrics([2, 4], &[(120, &other)]), [0.0, 0.0, 1.0]),
    ] {
        let tree = Tree::new("amdgpu", &[]);
        tree.set("device/gpu_metrics", table);
        assert_eq!(values(&mut tree.poller(&Sensor::THROTTLES), 0), expected);
    }
    let tree = Tree::new("amdgpu", &[]);
    tree.set("device/gpu_metrics", metrics([3, 0], &[]));
    let mut poller = tree.poller(&Sensor::THROTTLES);
    assert_eq!(values(&mut poller, 0), [0.0; 0]);
    tree.set("device/gpu_metrics", metrics([3, 0], &[(248, &[7])]));
    assert_eq!(values(&mut poller, SECOND), [0.0, 1.0, 0.0]);
    for unusable in [
        metrics([9, 0], &[]),
        metrics([2, 2], &[(120, &[0xff; 8])]),
        vec![120, 0, 1, 3],
    ] {
        tree.set("device/gpu_metrics", unusable);
        assert!(
            poller
                .poll(0)
                .iter()
                .map(|(_, value)| value.is_err())
                .eq([true; 3])
        );
    }
}

#[test]
fn intels_power_is_the_rate_of_its_energy_and_never_spans_a_sleep() {
    const ENERGY: &str = "device/hwmon/hwmon2/energy1_input";
    const STATUS: &str = "device/power/runtime_status";
    let tree = Tree::new("xe", &[(ENERGY, "5000000\n"), (STATUS, "active\n")]);
    let mut poller = tree.poller(&[Power]);
    assert_eq!(values(&mut poller, 0), [0.0; 0]);
    tree.set(ENERGY, "25000000\n");
    assert_eq!(values(&mut poller, SECOND / 2), [40.0]);
    for status in ["suspended\n", "active\n"] {
        tree.set(STATUS, status);
        assert_eq!(values(&mut poller, 9 * SECOND), [0.0; 0]);
    }
}

#[test]
fn xe_has_its_clock_and_reasons_under_its_tile_and_a_limit_of_0_is_none() {
    let tree = Tree::new(
        "xe",
        &[
            ("device/tile0/gt0/freq0/act_freq", "2850\n"),
            ("device/tile0/gt0/freq0/throttle/reason_pl1", "0\n"),
            ("device/tile0/gt0/freq0/throttle/reason_pl2", "1\n"),
            ("device/hwmon/hwmon2/power1_max", "0\n"),
        ],
    );
    assert_eq!(
        values(&mut tree.poller(&[Clock, ThrottlePower]), 0),
        [2850.0, 1.0]
    );
    let missing = Vec::from_iter(
        tree.card()
            .unwrap()
            .missing()
            .into_iter()
            .map(|(sensor, _)| sensor),
    );
    assert_eq!(
        missing,
        [
            Power,
            PowerLimit,
            Temperature,
            ThrottleThermal,
            ThrottleOther
        ]
    );
}

#[test]
fn fdinfo_gives_the_busiest_engine_and_counts_each_client_once() {
    let tree = Tree::new("i915", &[]);
    let set = |render: u64, video: u64| {
        let lines = format!(
            "drm-engine-render:\t{render} ns\ndrm-engine-video:\t{video} ns\ndrm-engine-capacity-video:\t2\ndrm-resident-local0:\t3 MiB\n"
        );
        for (descriptor, client) in [(5, 70), (6, 70), (7, 71)] {
            tree.set_client(descriptor, client, &lines);
        }
    };
    set(0, 0);
    let mut poller = tree.poller(&[ProcessBusy, ProcessVram]);
    assert_eq!(values(&mut poller, 0), [f64::from(6 << 20)]);
    set(SECOND / 4, SECOND * 3 / 8);
    assert_eq!(values(&mut poller, SECOND)[0], 50.0);
}

#[test]
fn xes_fdinfo_counts_in_cycles() {
    let tree = Tree::new("xe", &[]);
    tree.set_client(5, 1, "drm-cycles-rcs:\t100\ndrm-total-cycles-rcs:\t1000\n");
    let mut poller = tree.poller(&[ProcessBusy]);
    assert_eq!(values(&mut poller, 0), [0.0; 0]);
    tree.set_client(5, 1, "drm-cycles-rcs:\t400\ndrm-total-cycles-rcs:\t1400\n");
    assert_eq!(values(&mut poller, 1), [75.0]);
}
