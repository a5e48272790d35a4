//! A session's running totals, written as counter tracks under the process.

use std::collections::BTreeMap;

use stagelight_format::counters::readings::Gap;
use stagelight_format::encode::sequence::PacketSink;
use stagelight_format::encode::tracks::TrackPackets;
use stagelight_format::facts::account::Subject;
use stagelight_format::facts::{Account, Coverage};
use stagelight_format::link::Source;
use stagelight_format::timeline::{Level, MissingCause, Tally};
use stagelight_format::trace_names::category::FINAL;

use crate::host;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Accounts {
    pub stages_written: u64,
    pub events_lost: u64,
    /// These are no loss, because such a frame may not have been shown at all.
    pub vsyncs_unknown: u64,
    timestamps_requested: u64,
    timestamps_written: u64,
    missing: BTreeMap<MissingCause, u64>,
    /// For each cause, so many stages lack the values of counters.
    gaps: BTreeMap<Gap, u64>,
    /// This is the worst error since the accounts were last written.
    clock_error: Option<u64>,
}

impl Accounts {
    pub fn add(&mut self, tally: &Tally, level: Level) {
        self.timestamps_requested += tally.timestamps_requested;
        self.timestamps_written += tally.timestamps_written;
        for (cause, stages) in &tally.missing {
            self.miss(*cause, stages.shown_at(level));
        }
    }

    pub fn miss(&mut self, cause: MissingCause, stages: u64) {
        if stages > 0 {
            *self.missing.entry(cause).or_default() += stages;
        }
    }

    pub fn count_gap(&mut self, gap: Gap, stages: u64) {
        if stages > 0 {
            *self.gaps.entry(gap).or_default() += stages;
        }
    }

    /// Counts the gaps of work that was lost unseen, of which only the command buffers are known.
    pub fn count_gaps_of(&mut self, tally: &Tally) {
        for (cause, stages) in tally.missing.iter().filter(|(cause, _)| cause.is_loss()) {
            self.count_gap(Gap::Untimed(*cause), stages.shown_at(Level::Submit));
        }
    }

    pub fn note_clock_error(&mut self, error: Option<u64>) {
        self.clock_error = self.clock_error.max(error);
    }

    pub fn losses(&self) -> impl Iterator<Item = MissingCause> {
        self.missing.keys().copied().filter(|cause| cause.is_loss())
    }

    /// Writes every total, so that the last copy to survive in a ring buffer tells all.
    pub fn write(
        &mut self,
        packets: &mut TrackPackets<impl PacketSink>,
        source: Source,
        coverage: Coverage,
        is_final: bool,
    ) {
        let now = host::boot_time();
        // A process ends with its stages, whatever becomes of its other data sources.
        let category = (is_final && source == Source::Stages).then_some(FINAL);
        let mut write = |subject, cause: &str, value| {
            let account = Account {
                coverage: (subject == Subject::StagesWritten).then_some(coverage),
                ..Account::of(subject, cause)
            };
            packets.account(&account, now, value, category);
        };
        write(Subject::EventsLost, source.names()[0], self.events_lost);
        write(Subject::VsyncsUnknown, "", self.vsyncs_unknown);
        for (gap, &stages) in &self.gaps {
            write(Subject::StagesWithoutCounters, gap.describe(), stages);
        }
        if source != Source::Stages {
            return;
        }
        write(Subject::StagesWritten, "", self.stages_written);
        write(Subject::TimestampsRequested, "", self.timestamps_requested);
        write(Subject::TimestampsWritten, "", self.timestamps_written);
        for (cause, &stages) in &self.missing {
            let subject = if cause.is_loss() {
                Subject::StagesLost
            } else {
                Subject::StagesUntimed
            };
            write(subject, cause.describe(), stages);
        }
        if let Some(error) = self.clock_error.take() {
            write(Subject::ClockError, "", error);
        }
    }
}
