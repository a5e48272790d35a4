//! Tells the user of losses, once for each cause.

use stagelight_format::timeline::MissingCause;

use crate::host;
use crate::producer::session::Session;

/// This remembers the losses that the user has been told of.
#[derive(Default)]
pub struct LossWarnings {
    causes: Vec<MissingCause>,
    events: bool,
}

impl LossWarnings {
    pub fn tell_of(&mut self, sessions: &[Session]) {
        let events_lost = sessions
            .iter()
            .any(|session| session.accounts.events_lost > 0);
        if events_lost && !std::mem::replace(&mut self.events, true) {
            host::warn("events other than stages were lost; the trace has the count");
        }
        for cause in sessions
            .iter()
            .flat_map(|session| session.accounts.losses())
        {
            // A panic has had its own warning.
            if cause != MissingCause::InternalError && !self.causes.contains(&cause) {
                self.causes.push(cause);
                let cause = cause.describe();
                host::warn(format_args!(
                    "stages were lost ({cause}); the trace has the count"
                ));
            }
        }
    }
}
