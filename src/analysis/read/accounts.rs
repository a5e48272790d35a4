//! Reads the counter tracks on which Stagelight's processes account for their stages.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use stagelight_format::facts::Account;
use stagelight_format::facts::account::Subject;
use stagelight_format::released_names;
use stagelight_format::trace_names::category::{CUT_OFF, FINAL};
use stagelight_protos::outline::{TrackDescriptor, TrackEvent};

use crate::Integrity;

/// Holds the latest value of one account.
#[derive(Default)]
struct Balance {
    account: Account,
    value: u64,
    is_final: bool,
    is_cut_off: bool,
}

/// Holds the accounts of all processes, by the uuid of their tracks.
#[derive(Default)]
pub struct Accounts(FxHashMap<u64, Balance>);

impl Accounts {
    pub fn declare(&mut self, track: &TrackDescriptor) {
        let released = || released_names::account(&String::from_utf8_lossy(track.name()));
        if let Some(account) = track.stagelight_account.clone().or_else(released) {
            self.0.entry(track.uuid()).or_default().account = account;
        }
    }

    pub fn update(&mut self, event: &TrackEvent) {
        if let Some(balance) = self.0.get_mut(&event.track_uuid()) {
            let has = |wanted: &str| event.categories.iter().any(|own| own == wanted.as_bytes());
            balance.value = event.counter_value().max(0) as u64;
            balance.is_final = has(FINAL);
            balance.is_cut_off = has(CUT_OFF);
        }
    }

    /// Returns, for each cause, how many stages lack the values of counters.
    pub fn stages_without_counters(&self) -> BTreeMap<String, u64> {
        let mut causes = BTreeMap::new();
        for Balance { account, value, .. } in self.0.values() {
            if account.subject() == Subject::StagesWithoutCounters && *value > 0 {
                add(causes.entry(account.cause.clone()).or_default(), *value);
            }
        }
        causes
    }

    /// Compares the accounts with the trace. `present` is how many of Stagelight's stages the trace
    /// holds, and `unreadable` is how many of anyone's stages are counted as lost already.
    pub fn settle(self, present: u64, unreadable: u64, integrity: &mut Integrity) {
        let mut written = 0;
        for balance in self.0.into_values() {
            let subject = balance.account.subject();
            let cause = balance.account.cause;
            let total = match subject {
                Subject::StagesWritten => {
                    let has_ended = balance.is_final || balance.is_cut_off;
                    integrity.unfinished_processes += u64::from(!has_ended);
                    integrity.cut_off |= balance.is_cut_off;
                    &mut written
                }
                Subject::EventsLost => &mut integrity.events_lost,
                Subject::StagesLost => integrity.lost.entry(cause).or_default(),
                Subject::StagesUntimed => integrity.untimed.entry(cause).or_default(),
                _ => continue,
            };
            add(total, balance.value);
        }
        if written > present + unreadable {
            let cause = "written, but not in the file".into();
            integrity.lost.insert(cause, written - present - unreadable);
        } else if written < present {
            integrity.unfinished_processes = integrity.unfinished_processes.max(1);
        }
    }
}

fn add(total: &mut u64, value: u64) {
    *total = total.saturating_add(value);
}
