//! A recording in the making, and the checks that need no more than the buffer's own state.

use std::sync::Arc;

use super::pool::Pool;
use super::queries::ActiveQuery;
use super::recording::{Effect, Recording, Step};
use super::rules::{Role, Rules};
use crate::driver::log;

/// What the current subpass may hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Inline,
    Secondaries,
    Both,
}

#[derive(Clone, Copy)]
pub struct Pass {
    pub contents: Contents,
    pub suspends: bool,
    /// Whether the primary began it.
    pub inherited: bool,
}

pub struct Recorder {
    pub pool: Arc<Pool>,
    pub recording: Recording,
    pub pass: Option<Pass>,
    pub in_video_coding: bool,
    pub active_queries: Vec<ActiveQuery>,
}

impl Recorder {
    #[inline(always)]
    pub fn check(&mut self, rules: &Rules) {
        let (call, pool) = (rules.name, &*self.pool);
        self.recording.command_count += 1;
        require!(
            pool.family.flags.intersects(rules.queues),
            "{call}: family {} does not support it",
            pool.family_index
        );
        let side = |inside| if inside { "inside" } else { "outside" };
        require!(
            rules.render_pass.allows(self.pass.is_some()),
            "{call}: recorded {} a render pass",
            side(self.pass.is_some())
        );
        require!(
            rules.video_coding.allows(self.in_video_coding),
            "{call}: recorded {} a video coding scope",
            side(self.in_video_coding)
        );
        if let Some(feature) = rules.feature {
            pool.device.enabled.require(feature, call);
        }
        require!(
            rules.role != Role::Query || !pool.protected,
            "{call}: recorded in a protected command buffer"
        );
        require!(
            rules.role != Role::Boundary || self.active_queries.iter().all(|it| !it.in_pass),
            "{call}: a query that began in this subpass is still active"
        );
        if matches!(rules.role, Role::Action | Role::Query) {
            require!(
                self.pass
                    .is_none_or(|it| it.contents != Contents::Secondaries),
                "{call}: recorded in a subpass whose contents are secondaries"
            );
            self.note_action(call);
        }
    }

    #[inline(always)]
    pub fn note_action(&mut self, call: &str) {
        require!(
            !self.recording.ends_suspended,
            "{call}: recorded between a suspended render pass and its resumption"
        );
        self.recording.acts = true;
    }

    /// Whether a pass is suspended before a buffer's first action is known only at submission.
    pub fn note_resumption(&mut self, call: &str) {
        let recording = &mut self.recording;
        require!(
            recording.ends_suspended || !recording.acts,
            "{call}: an action stands between a suspended render pass and its resumption, or no \
             pass is suspended"
        );
        recording.starts_resuming |= !recording.acts;
        (recording.acts, recording.ends_suspended) = (true, false);
    }

    /// Adds a command that only takes time.
    #[inline(always)]
    pub fn spend(&mut self, rules: &'static Rules, ticks: u64) {
        let recording = &mut self.recording;
        // Statistics are worked out from single steps.
        let counted = !self.active_queries.is_empty() || !recording.inherited_statistics.is_empty();
        match recording.steps.last_mut() {
            Some(last)
                if matches!(last.effect, Effect::None) && !log::is_recording() && !counted =>
            {
                last.ticks = last.ticks.saturating_add(ticks);
                recording.known_ticks = recording.known_ticks.saturating_add(ticks);
            }
            _ if ticks == 0 && !log::is_recording() => {}
            _ => self.push(rules, ticks, Effect::None),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, rules: &'static Rules, ticks: u64, effect: Effect) {
        let recording = &mut self.recording;
        recording.known_ticks = recording.known_ticks.saturating_add(ticks);
        recording.has_late_costs |= effect.has_late_cost();
        recording.steps.push(Step {
            rules,
            ticks,
            effect,
        });
    }
}
