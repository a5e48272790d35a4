//! The reasons for throttling in amdgpu's binary `gpu_metrics`.
//!
//! The file begins with its length and two bytes of version, and each version has its own layout.

use stagelight_format::counters::sensors::Sensor;

use crate::card::Card;
use crate::kept_file::KeptFile;
use crate::poller::{Reading, Source};

/// These are the bits of the status that is the same on all chips, for each of
/// [`Sensor::THROTTLES`]: power and current, temperature, and the rest.
const REASONS: [u64; 3] = [0xffff_ffff, 0xff_ffff << 32, 0xff << 56];
/// RDNA 3 and 4 set this bit even when they are cold, so it counts only at a temperature that is
/// near their limit of 110 °C.
const HOTSPOT: u64 = 1 << 36;
const HOT_CELSIUS: u16 = 100;

/// Discrete cards have these in version 1.3.
const DISCRETE_HOTSPOT_OFFSET: usize = 6;
const DISCRETE_STATUS_OFFSET: usize = 112;
/// APUs have this in versions 2.2 to 2.4.
const APU_STATUS_OFFSET: usize = 120;
/// Version 3.0 has no status, but counts the time under each reason. These are the offsets of the
/// counts for each of [`Sensor::THROTTLES`].
const RESIDENCY_OFFSETS: [&[usize]; 3] = [&[232, 236, 240], &[248, 252], &[228]];

pub fn source(card: &Card) -> Box<dyn Source> {
    Box::new(GpuMetrics {
        file: KeptFile::open(&card.device.join("gpu_metrics")),
        last_table: None,
    })
}

struct GpuMetrics {
    file: Result<KeptFile, String>,
    last_table: Option<Vec<u8>>,
}

fn field<const N: usize>(table: &[u8], offset: usize) -> Result<[u8; N], String> {
    let bytes = table.get(offset..).and_then(|rest| rest.first_chunk());
    bytes
        .copied()
        .ok_or_else(|| "gpu_metrics is too short".into())
}

impl GpuMetrics {
    fn throttles(&mut self) -> Result<Option<[bool; 3]>, String> {
        let table = self.file.as_ref().map_err(String::clone)?.bytes()?;
        let status_at = |offset| match u64::from_ne_bytes(field(&table, offset)?) {
            // The driver fills a table with ones before it sets the fields that the chip has.
            u64::MAX => Err("gpu_metrics has no reasons on this chip".to_owned()),
            status => Ok(status),
        };
        let status = match field(&table, 2)? {
            [1, 3] if u16::from_ne_bytes(field(&table, DISCRETE_HOTSPOT_OFFSET)?) < HOT_CELSIUS => {
                status_at(DISCRETE_STATUS_OFFSET)? & !HOTSPOT
            }
            [1, 3] => status_at(DISCRETE_STATUS_OFFSET)?,
            [2, 2..=4] => status_at(APU_STATUS_OFFSET)?,
            [3, 0] => return self.risen_residencies(table),
            [format, content] => {
                return Err(format!(
                    "version {format}.{content} of gpu_metrics is not supported"
                ));
            }
        };
        Ok(Some(REASONS.map(|bits| status & bits != 0)))
    }

    fn risen_residencies(&mut self, table: Vec<u8>) -> Result<Option<[bool; 3]>, String> {
        for &offset in RESIDENCY_OFFSETS.iter().copied().flatten() {
            field::<4>(&table, offset)?;
        }
        let risen = self.last_table.as_ref().map(|last| {
            let has_risen = |&offset: &usize| field::<4>(last, offset) != field(&table, offset);
            RESIDENCY_OFFSETS.map(|offsets| offsets.iter().any(has_risen))
        });
        self.last_table = Some(table);
        Ok(risen)
    }
}

impl Source for GpuMetrics {
    fn read(&mut self, _: u64, readings: &mut Vec<Reading>) {
        if let Some(throttles) = self.throttles().transpose() {
            let reading = |(index, sensor): (usize, Sensor)| {
                (
                    sensor,
                    throttles.clone().map(|flags| u8::from(flags[index]).into()),
                )
            };
            readings.extend(Sensor::THROTTLES.into_iter().enumerate().map(reading));
        }
    }

    fn pause(&mut self) {
        self.last_table = None;
    }
}
