//! Where Vulkan allows no timestamp, so that a stage may go untimed.

use ash::vk::QueueFlags;
use sim_driver::Extension;

use super::{Run, Walk};
use crate::random::oracle::*;
use crate::random::program::{Command, Contents, Usage};

impl<'a> Walk<'a, '_> {
    /// Why there may be no timestamp at the current position.
    pub(super) fn excuses(&self, run: &Run) -> Excuses {
        let mut excuses = &run.gate | &self.gap_excuses();
        excuses.extend((run.contents == Contents::Secondaries).then_some(SECONDARIES_ONLY));
        excuses
    }

    pub(super) fn gap_excuses(&self) -> Excuses {
        let mut excuses = self.family_excuses();
        if self.state.suspended && self.awkward {
            excuses.extend([SUSPENDED, SECONDARIES_ONLY]);
        }
        excuses
    }

    pub(super) fn family_excuses(&self) -> Excuses {
        let family = self.card.families[self.queue.family as usize];
        let resets =
            family.flags != QueueFlags::TRANSFER || self.card.has(Extension::HostQueryReset);
        let untimed = (family.timestamp_valid_bits == 0).then_some(NO_TIMESTAMPS);
        untimed
            .into_iter()
            .chain((!resets).then_some(NO_RESET))
            .collect()
    }

    /// Why a recording may hold no timestamps, wherever it runs.
    pub(super) fn gate(&self, number: usize) -> Excuses {
        let (recording, level) = self.recordings[&(self.seed, number)];
        let family = self.card.families[self.queue.family as usize];
        let inseparable = recording.continues.is_some()
            || family.queues > 1
            || family.flags == QueueFlags::TRANSFER;
        let shared =
            (recording.usage == Usage::Simultaneous && inseparable).then_some(SIMULTANEOUS);
        shared
            .into_iter()
            .chain((level == Level::Submit).then_some(TOO_EARLY))
            .collect()
    }

    fn commands(&self, number: usize) -> std::slice::Iter<'a, Command> {
        self.recordings[&(self.seed, number)].0.commands.iter()
    }

    /// Whether each part of a pass in a recording, or its secondaries, resumes and suspends.
    fn pass_parts(&self, number: usize) -> Vec<[bool; 2]> {
        let parts = self.commands(number).flat_map(|command| match *command {
            Command::BeginRendering {
                resumes, suspends, ..
            } => vec![[resumes, suspends]],
            Command::Execute(ref all) => all.iter().flat_map(|&it| self.pass_parts(it)).collect(),
            _ => Vec::new(),
        });
        parts.collect()
    }

    /// Whether a recording shares a pass with the one before it, and with the one after.
    pub(super) fn joints(&self, number: usize) -> [bool; 2] {
        let parts = self.pass_parts(number);
        [
            parts.first().is_some_and(|it| it[0]),
            parts.last().is_some_and(|it| it[1]),
        ]
    }

    pub(super) fn is_awkward(&self, number: usize) -> bool {
        let simultaneous = self.recordings[&(self.seed, number)].0.usage == Usage::Simultaneous;
        let gated = !self.gate(number).is_empty() || (simultaneous && self.joints(number)[0]);
        self.commands(number).any(|command| match *command {
            Command::BeginRendering {
                contents,
                resumes,
                suspends,
                ..
            } => (resumes || suspends) && (gated || contents == Contents::Secondaries),
            Command::Execute(ref all) => all
                .iter()
                .any(|&it| self.joints(it) != [false; 2] || self.is_awkward(it)),
            _ => false,
        })
    }
}
