//! Converts packets' timestamps to the trace's clock, as Perfetto does: by the offset that the
//! latest earlier snapshot gives.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use stagelight_protos::BOOT_CLOCK;
use stagelight_protos::perfetto::{ClockSnapshot, RemoteClockSync};

/// Ids from 64 to 127 mean something else on each sequence, and the others on each machine. The
/// boot clocks of all machines count as one, once their leads have been taken off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClockId {
    id: u32,
    sequence: u32,
    machine: u32,
}

impl ClockId {
    pub fn new(id: u32, sequence: u32, machine: u32) -> Self {
        Self {
            id,
            sequence: if (64..128).contains(&id) { sequence } else { 0 },
            machine: if id == BOOT_CLOCK { 0 } else { machine },
        }
    }
}

/// Holds a reading of some clock, in that clock's units.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    clock: ClockId,
    value: u64,
}

#[derive(Default)]
struct Clock {
    unit: u64,
    /// If the clock's packets give only the step from the last reading, this is that reading.
    incremental: Option<u64>,
    /// This maps a reading to the trace's time at that moment.
    anchors: BTreeMap<u64, u64>,
}

#[derive(Default)]
pub struct Clocks {
    primary: Option<u32>,
    clocks: FxHashMap<ClockId, Clock>,
    /// These snapshots are not yet connected to the trace's clock.
    loose: Vec<Vec<Reading>>,
    /// The boot clock of each machine behind a relay is so far ahead of the service's.
    leads: FxHashMap<u32, i128>,
}

impl Clocks {
    pub fn add_snapshot(&mut self, snapshot: &ClockSnapshot, sequence: u32, machine: u32) {
        self.primary = self
            .primary
            .or(snapshot.primary_trace_clock.filter(|&id| id != 0));
        let readings = snapshot.clocks.iter().map(|declared| {
            let id = ClockId::new(declared.clock_id(), sequence, machine);
            let value = self.without_lead(id, machine, declared.timestamp());
            let clock = self.clocks.entry(id).or_default();
            clock.unit = declared.unit_multiplier_ns().max(1);
            clock.incremental = declared.is_incremental().then_some(value);
            Reading { clock: id, value }
        });
        let readings: Vec<_> = readings.collect();
        if !self.anchor(&readings) {
            self.loose.push(readings);
        }
    }

    /// Two exchanges in quick succession are a round trip each way, whose delays cancel.
    pub fn add_machine(&mut self, machine: u32, sync: &RemoteClockSync) {
        const NEXT_ROUND: i128 = 30_000_000_000;
        let boot_time = |snapshot: &Option<ClockSnapshot>| {
            let clocks = &snapshot.as_ref()?.clocks;
            let clock = clocks.iter().find(|clock| clock.clock_id() == BOOT_CLOCK)?;
            Some(i128::from(clock.timestamp()))
        };
        let times = sync.synced_clocks.iter().filter_map(|exchange| {
            Some((
                boot_time(&exchange.client_clocks)?,
                boot_time(&exchange.host_clocks)?,
            ))
        });
        let (mut sum, mut trips) = (0, 0);
        for ((sent, arrived), (resent, arrived_again)) in times.clone().zip(times.skip(1)) {
            if (0..NEXT_ROUND).contains(&(resent - sent)) {
                sum += (sent + resent) / 2 - arrived + resent - (arrived + arrived_again) / 2;
                trips += 2;
            }
        }
        if trips > 0 && machine != 0 {
            self.leads.insert(machine, sum / trips);
        }
    }

    /// Returns the trace's time of a timestamp, or else a reading that a later snapshot may
    /// explain.
    #[inline]
    pub fn time(&mut self, clock: ClockId, machine: u32, timestamp: u64) -> Result<u64, Reading> {
        let timestamp = self.without_lead(clock, machine, timestamp);
        if clock.id == 0 || clock.id == BOOT_CLOCK && self.is_primary(clock) {
            return Ok(timestamp);
        }
        let reading = self.read(clock, timestamp);
        self.convert(reading).ok_or(reading)
    }

    /// Moves a time from another machine's boot clock to the service's.
    #[inline]
    fn without_lead(&self, clock: ClockId, machine: u32, time: u64) -> u64 {
        let is_boot_time = clock.id == 0 || clock.id == BOOT_CLOCK;
        let lead = (is_boot_time && machine != 0).then(|| self.leads.get(&machine));
        match lead.flatten() {
            Some(lead) => (i128::from(time) - lead).try_into().unwrap_or(u64::MAX),
            None => time,
        }
    }

    /// Ties the readings of one snapshot to the trace's clock, if one of them can be converted.
    fn anchor(&mut self, readings: &[Reading]) -> bool {
        let direct = readings
            .iter()
            .filter(|reading| self.is_primary(reading.clock));
        let time = direct
            .chain(readings)
            .find_map(|&reading| self.convert(reading));
        let Some(time) = time else {
            return false;
        };
        for reading in readings {
            let clock = self.clocks.entry(reading.clock).or_default();
            clock.anchors.insert(reading.value, time);
        }
        true
    }

    /// At the end of the trace, this ties in the snapshots that came before the one that connects
    /// them.
    pub fn connect_loose_snapshots(&mut self) {
        const LONGEST_CHAIN: usize = 4;
        let mut loose = std::mem::take(&mut self.loose);
        for _ in 0..LONGEST_CHAIN {
            loose.retain(|readings| !self.anchor(readings));
        }
    }

    /// Every packet on the clock must pass through here, because the clock may count in steps.
    fn read(&mut self, clock: ClockId, timestamp: u64) -> Reading {
        let value = match self
            .clocks
            .get_mut(&clock)
            .and_then(|known| known.incremental.as_mut())
        {
            Some(last) => {
                *last = last.wrapping_add(timestamp);
                *last
            }
            None => timestamp,
        };
        Reading { clock, value }
    }

    fn is_primary(&self, clock: ClockId) -> bool {
        clock.id == self.primary.unwrap_or(BOOT_CLOCK) && !self.leads.contains_key(&clock.machine)
    }

    pub fn convert(&self, Reading { clock, value }: Reading) -> Option<u64> {
        if self.is_primary(clock) {
            return Some(value);
        }
        let Clock { unit, anchors, .. } = self.clocks.get(&clock)?;
        let (&at, &time) = anchors
            .range(..=value)
            .next_back()
            .or(anchors.first_key_value())?;
        let elapsed = (i128::from(value) - i128::from(at)).checked_mul((*unit).into())?;
        elapsed.checked_add(time.into())?.try_into().ok()
    }
}
