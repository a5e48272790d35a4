//! What a command that is newer than our table does to a recording, as far as its name tells.

use std::sync::{Mutex, OnceLock};

use stagelight_format::timeline::MissingCause;
use stagelight_runtime::host::{self, lock};

use super::state::CommandBufferState;

/// This many unknown commands of a device can have a hook.
pub const MOST_UNKNOWN_COMMANDS: usize = 64;

type Function = unsafe extern "system" fn();

/// Says what a command's name lets us assume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Guess {
    /// It may stand before a pass is resumed, where no timestamp can.
    State,
    /// It may change where timestamps are allowed.
    Scope,
    Work,
}

impl Guess {
    fn of(name: &str) -> Self {
        let starts = |words: &[&str]| words.iter().any(|word| name.starts_with(word));
        let mentions = |words: &[&str]| words.iter().any(|word| name.contains(word));
        if starts(&["Set", "Bind", "Push"]) {
            Self::State
        } else if starts(&["Begin", "End", "Next", "Execute"])
            && mentions(&["Render", "Subpass", "Tile", "ExecuteCommands"])
        {
            Self::Scope
        } else {
            Self::Work
        }
    }

    fn apply(self, state: &mut CommandBufferState) {
        match self {
            Self::State if state.script().is_at_start() => return,
            Self::Scope => state.stop_timing(MissingCause::UnknownCommand),
            Self::State | Self::Work => {}
        }
        state.advance();
        if self != Self::State {
            state.with_counters(|counters, site| counters.before_unknown_command(site));
        }
    }
}

pub struct UnknownCommand {
    pub next: Function,
    guess: Guess,
}

impl UnknownCommand {
    /// Follows the command in a buffer that is instrumented.
    pub fn apply(&self, state: &mut CommandBufferState) {
        self.guess.apply(state);
    }
}

/// The unknown commands that the program has asked one device for, by the hook that serves each.
pub struct UnknownCommands {
    names: Mutex<Vec<String>>,
    commands: [OnceLock<UnknownCommand>; MOST_UNKNOWN_COMMANDS],
}

impl Default for UnknownCommands {
    fn default() -> Self {
        Self {
            names: Mutex::default(),
            commands: [const { OnceLock::new() }; MOST_UNKNOWN_COMMANDS],
        }
    }
}

impl UnknownCommands {
    /// Returns the index of a command's hook, or `None` if every hook is taken by another.
    pub fn index_of(&self, name: &str, next: Function) -> Option<usize> {
        let mut names = lock(&self.names);
        if let Some(index) = names.iter().position(|known| known == name) {
            return Some(index);
        }
        let index = names.len();
        let guess = Guess::of(name.trim_start_matches("vkCmd"));
        self.commands
            .get(index)?
            .get_or_init(|| UnknownCommand { next, guess });
        names.push(name.to_owned());
        drop(names);
        if !host::exit::is_forked() {
            tracing::debug!(
                name,
                ?guess,
                "a command is newer than our table, and gets no slice"
            );
        }
        Some(index)
    }

    pub fn get(&self, index: usize) -> Option<&UnknownCommand> {
        self.commands[index].get()
    }
}
