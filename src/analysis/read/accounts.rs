//! Reads the counters on which Stagelight's processes account for their stages.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use stagelight_format::trace_names::{
    ACCOUNT, CUT_OFF, EVENTS_LOST, FINAL, LOST, NO_COUNTERS, STAGES_WRITTEN, UNTIMED,
};
use stagelight_protos::perfetto::{TrackDescriptor, TrackEvent};

use crate::Integrity;

#[derive(Default)]
struct Counter {
    name: String,
    value: u64,
    is_final: bool,
    is_cut_off: bool,
}

#[derive(Default)]
pub struct Accounts(FxHashMap<u64, Counter>);

impl Accounts {
    pub fn declare(&mut self, track: &TrackDescriptor) {
        if track.name().starts_with(ACCOUNT.as_bytes()) {
            self.0.entry(track.uuid()).or_default().name =
                String::from_utf8_lossy(track.name()).into();
        }
    }

    pub fn update(&mut self, event: &TrackEvent) {
        if let Some(counter) = self.0.get_mut(&event.track_uuid()) {
            counter.value = event.counter_value().max(0) as u64;
            let has = |category: &str| event.categories.iter().any(|it| it == category.as_bytes());
            (counter.is_final, counter.is_cut_off) = (has(FINAL), has(CUT_OFF));
        }
    }

    /// By cause.
    pub fn stages_without_counters(&self) -> BTreeMap<String, u64> {
        let mut causes = BTreeMap::<_, u64>::new();
        for counter in self.0.values().filter(|it| it.value > 0) {
            if let Some(cause) = counter.name.strip_prefix(NO_COUNTERS) {
                let total = causes.entry(cause.to_owned()).or_default();
                *total = total.saturating_add(counter.value);
            }
        }
        causes
    }

    /// `present` is how many of Stagelight's stages the trace holds, and `unreadable` how many of
    /// anyone's are counted as lost already.
    pub fn settle(self, present: u64, unreadable: u64, integrity: &mut Integrity) {
        let add = |total: &mut u64, value| *total = total.saturating_add(value);
        let mut written = 0;
        for Counter {
            name,
            value,
            is_final,
            is_cut_off,
        } in self.0.into_values()
        {
            if name == STAGES_WRITTEN {
                add(&mut written, value);
                integrity.unfinished_processes += u64::from(!is_final && !is_cut_off);
                integrity.cut_off |= is_cut_off;
            }
            if name.starts_with(EVENTS_LOST) {
                add(&mut integrity.events_lost, value);
            }
            for (prefix, causes) in [
                (LOST, &mut integrity.lost),
                (UNTIMED, &mut integrity.untimed),
            ] {
                if let Some(cause) = name.strip_prefix(prefix) {
                    add(causes.entry(cause.to_owned()).or_default(), value);
                }
            }
        }
        if written > present + unreadable {
            integrity.lost.insert(
                "written, but not in the file".into(),
                written - present - unreadable,
            );
        } else if written < present {
            integrity.unfinished_processes = integrity.unfinished_processes.max(1);
        }
    }
}
