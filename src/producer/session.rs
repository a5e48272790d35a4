//! One tracing session, as the writer thread sees it.

use std::ops::Range;
use std::time::Instant;

use super::accounts::Accounts;
use super::identity::Identity;
use super::sdk::{Instance, Pending, Sink};
use super::sequence::Sequence;
use super::stage_packets::BatchPackets;
use crate::settings::Settings;
use crate::timeline::{Batch, Cause, Epoch, Stage, SubmitCall};

pub struct Session {
    sink: Sink,
    pub settings: Settings,
    /// The submissions that it sees.
    pub epochs: Range<Epoch>,
    pub state: State,
    pub accounts: Accounts,
    /// As they were when last written.
    accounts_in_trace: Option<Accounts>,
    sequence: Sequence,
    /// The service takes the session to have stopped when this is dropped.
    pub stop: Option<Pending>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    /// Waiting, until this deadline, for the GPU to finish the session's work.
    Stopping(Instant),
    Closing,
}

impl Session {
    pub fn new(instance: Instance, first: Epoch, settings: Settings) -> Self {
        Self {
            sink: Sink::new(instance),
            settings,
            epochs: first..Epoch::MAX,
            state: State::Running,
            accounts: Accounts::default(),
            accounts_in_trace: None,
            sequence: Sequence::default(),
            stop: None,
        }
    }

    pub fn instance(&self) -> Instance {
        self.sink.instance()
    }

    pub fn uncommitted_bytes(&self) -> usize {
        self.sequence.uncommitted_bytes
    }

    /// Writes a part of a batch.
    pub fn write(
        &mut self,
        process: &Identity,
        batch: &Batch,
        call: Option<SubmitCall>,
        stages: &[Stage],
    ) {
        let packets = BatchPackets {
            batch,
            process,
            settings: &self.settings,
        };
        let (sequence, accounts) = (&mut self.sequence, &mut self.accounts);
        self.sink.trace(|tracer| {
            if tracer.take_clear_request() {
                sequence.start_afresh();
            }
            if let Some(call) = call {
                sequence.write(tracer, call.time, |packet| {
                    packets.submit_call(packet, call)
                });
            }
            let level = self.settings.level;
            for stage in stages.iter().filter(|stage| stage.kind.level() <= level) {
                // A label may have begun before this session, or after it.
                if stage.epoch < self.epochs.start {
                    accounts.miss(Cause::BeforeSession, 1);
                } else if stage.epoch < self.epochs.end {
                    let written = sequence.write_interned(tracer, stage.start, |packet, names| {
                        packets.stage(packet, names, stage);
                    });
                    accounts.stages_written += u64::from(written);
                    accounts.miss(Cause::SharedMemoryFull, u64::from(!written));
                }
            }
        });
    }

    /// Writes the accounts if they have changed, or for the last time.
    pub fn write_accounts(&mut self, process: &Identity, is_final: bool) {
        if is_final || self.accounts_in_trace.as_ref() != Some(&self.accounts) {
            let kept = self.sink.trace(|tracer| {
                let dropped = tracer.packets_dropped();
                self.accounts
                    .write(&mut self.sequence, tracer, process, is_final);
                tracer.packets_dropped() == dropped
            });
            self.accounts_in_trace = (kept == Some(true)).then(|| self.accounts.clone());
        }
    }

    /// Hands what has been written to the service. Returns whether there was anything.
    pub fn commit(&mut self) -> bool {
        let any = std::mem::take(&mut self.sequence.uncommitted_bytes) > 0;
        if any {
            self.sink.trace(|tracer| tracer.commit());
        }
        any
    }
}
