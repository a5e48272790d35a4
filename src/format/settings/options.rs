//! The table of options, and the parsing of their values.

use tracing::level_filters::LevelFilter;

use super::FrameLimit;
use super::values::Settings;
use crate::duration;
use crate::level::{Boundary, Level};

pub(super) const QUOTES: [char; 2] = ['"', '\''];
/// Word processors and chat programs put these in the place of plain quotes.
const CURLY_QUOTES: [char; 4] = ['“', '”', '‘', '’'];

/// One option.
#[derive(Debug)]
pub struct Definition {
    pub key: &'static str,
    pub values: Values,
    pub help: &'static str,
    /// The default is spelled as a user would write it.
    pub default: &'static str,
    /// Parses a value into the settings, or returns `None` and changes nothing.
    store: fn(&mut Settings, &str) -> Option<()>,
}

/// Says what an option accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values {
    Level,
    Switch,
    /// A switch, a level of diagnostics, or both with a comma between.
    SwitchOrLogLevel,
    Duration,
    /// A time, or a factor such as `3x`.
    FrameLimit,
    Text,
    Boundary,
    /// A whole number from 1.
    Ordinal,
}

impl Values {
    /// Returns the words to choose from, or none if the option is not a choice.
    pub fn choices(self) -> Vec<&'static str> {
        match self {
            Self::Level => Level::ALL.map(Level::name).into(),
            Self::Boundary => Boundary::ALL.map(Boundary::name).into(),
            _ => Vec::new(),
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Level => "submit, pass or draw",
            Self::Switch => "true or false",
            Self::SwitchOrLogLevel => "true or false, or info, debug or trace for diagnostics",
            Self::Duration => "a time with a unit, such as 500ms or 5s, of at most 584 years",
            Self::FrameLimit => "a time with a unit, such as 50ms, or a factor above 1, such as 3x",
            Self::Boundary => "frame, pass or draw",
            Self::Ordinal => "a whole number from 1",
            Self::Text => "a name of at most 256 bytes",
        }
    }
}

/// A setting that cannot be applied.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingError {
    #[error("{value:?} is not a valid {name}: expected {expected}")]
    BadValue {
        name: String,
        value: String,
        expected: &'static str,
    },
    #[error("unknown option {0:?}: the options are {keys}", keys = all_keys())]
    UnknownKey(String),
    #[error("{path}:{line}: {error}")]
    InFile {
        path: String,
        line: usize,
        error: Box<Self>,
    },
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: String, cause: String },
}

/// Every option.
pub const OPTIONS: &[Definition] = &[
    Definition {
        key: "level",
        values: Values::Level,
        help: "What to time: submit (command buffers), pass (also labels, passes, dispatches and \
               transfers) or draw (also each draw and barrier)",
        default: "pass",
        store: |settings, text| level(text).map(|value| settings.level = value),
    },
    Definition {
        key: "details",
        values: Values::Switch,
        help: "Attach render areas, attachments, launch sizes and byte counts to slices",
        default: "true",
        store: |settings, text| switch(text).map(|value| settings.details = value),
    },
    Definition {
        key: "frames",
        values: Values::Switch,
        help: "Show a slice for each present and frame boundary",
        default: "true",
        store: |settings, text| switch(text).map(|value| settings.frames = value),
    },
    Definition {
        key: "frame_label",
        values: Values::Text,
        help: "Take each label of this name as a frame. A final * matches any ending",
        default: "",
        store: |settings, text| {
            settings.frame_label = text.try_into().ok()?;
            Some(())
        },
    },
    Definition {
        key: "slow_frame",
        values: Values::FrameLimit,
        help: "Fire the trigger stagelight.slow_frame on a frame that takes longer than this \
               time, or than this factor of the usual time, such as 3x; 0s is off",
        default: "0s",
        store: |settings, text| FrameLimit::parse(text).map(|value| settings.slow_frame = value),
    },
    Definition {
        key: "vsync",
        values: Values::Switch,
        help: "Show when frames reached the screen, where the driver tells",
        default: "true",
        store: |settings, text| switch(text).map(|value| settings.vsync = value),
    },
    Definition {
        key: "vsync_any_driver",
        values: Values::Switch,
        help: "Add the extensions for VSync times also where they are not known to be safe",
        default: "false",
        store: |settings, text| switch(text).map(|value| settings.vsync_any_driver = value),
    },
    Definition {
        key: "calls",
        values: Values::Switch,
        help: "Show submits, presents and waits on their threads, with arrows",
        default: "true",
        store: |settings, text| switch(text).map(|value| settings.calls = value),
    },
    Definition {
        key: "compiles",
        values: Values::Switch,
        help: "Show the creation of pipelines and shaders on their threads",
        default: "true",
        store: |settings, text| switch(text).map(|value| settings.compiles = value),
    },
    Definition {
        key: "memory",
        values: Values::Switch,
        help: "Track allocations, binds and frees for vulkan.memory_tracker",
        default: "true",
        store: |settings, text| switch(text).map(|value| settings.memory = value),
    },
    Definition {
        key: "telemetry",
        values: Values::Switch,
        help: "Sample the card's clocks, power, temperature and throttling for gpu.telemetry",
        default: "true",
        store: |settings, text| switch(text).map(|value| settings.telemetry = value),
    },
    Definition {
        key: "log",
        values: Values::SwitchOrLogLevel,
        help: "Collect messages and inserted labels for gpu.log. As a flag or a variable it also \
               takes info, debug or trace, which print Stagelight's own diagnostics to stderr",
        default: "true",
        store: store_log,
    },
    Definition {
        key: "debug_utils",
        values: Values::Switch,
        help: "Enable VK_EXT_debug_utils to hear the driver, even if the program neither does so \
               nor runs under validation",
        default: "false",
        store: |settings, text| switch(text).map(|value| settings.debug_utils = value),
    },
    Definition {
        key: "hang_timeout",
        values: Values::Duration,
        help: "Report a submission that makes no progress for this long; 0s is off",
        default: "5s",
        store: |settings, text| {
            duration::parse(text)
                .ok()
                .map(|value| settings.hang_timeout = value)
        },
    },
    Definition {
        key: "hang_markers",
        values: Values::Switch,
        help: "Follow each timestamp with a buffer marker or checkpoint, to name the stage that \
               loses the device. It slows the GPU",
        default: "false",
        store: |settings, text| switch(text).map(|value| settings.hang_markers = value),
    },
    Definition {
        key: "counter_boundary",
        values: Values::Boundary,
        help: "What gets counter values: frame (also each command buffer), pass (each render pass \
               and dispatch) or draw (each draw and dispatch)",
        default: "pass",
        store: |settings, text| boundary(text).map(|value| settings.counter_boundary = value),
    },
    Definition {
        key: "counter_pass",
        values: Values::Ordinal,
        help: "Which pass of the counters' plan to collect",
        default: "1",
        store: |settings, text| {
            let number = text.parse().ok().filter(|&number| number > 0);
            number.map(|value| settings.counter_pass = value)
        },
    },
    Definition {
        key: "counter_features",
        values: Values::Switch,
        help: "Enable the device features that counters need, so that a session can ask for them \
               at any time",
        default: "true",
        store: |settings, text| switch(text).map(|value| settings.counter_features = value),
    },
    Definition {
        key: "shader_stats",
        values: Values::Switch,
        help: "Ask the driver for the registers, spills and instructions of each pipeline. That \
               may bypass its caches, and so slow down loading",
        default: "false",
        store: |settings, text| switch(text).map(|value| settings.shader_stats = value),
    },
    Definition {
        key: "always_instrument",
        values: Values::Switch,
        help: "Put timestamps into command buffers even while no session runs, for programs that \
               record them only once",
        default: "false",
        store: |settings, text| switch(text).map(|value| settings.always_instrument = value),
    },
    Definition {
        key: "wait_for_session",
        values: Values::Duration,
        help: "Hold the program's first vkCreateDevice until a session starts, for at most this \
               long",
        default: "0s",
        store: |settings, text| {
            duration::parse(text)
                .ok()
                .map(|value| settings.wait_for_session = value)
        },
    },
    Definition {
        key: "verbose",
        values: Values::Switch,
        help: "Print Stagelight's diagnostics and the Perfetto SDK's log to stderr",
        default: "false",
        store: |settings, text| switch(text).map(|value| settings.verbose = value),
    },
];

impl Definition {
    /// Returns the option that a user means, in any letter case and with dashes or underscores.
    pub fn named(key: &str) -> Result<&'static Self, SettingError> {
        let wanted = key.to_ascii_lowercase().replace('-', "_");
        let found = OPTIONS.iter().find(|option| option.key == wanted);
        found.ok_or_else(|| SettingError::UnknownKey(key.to_owned()))
    }

    /// Returns the environment variable, such as `STAGELIGHT_LEVEL`.
    pub fn variable(&self) -> String {
        format!("STAGELIGHT_{}", self.key.to_ascii_uppercase())
    }

    /// Returns the flag without its dashes, such as `always-instrument`.
    pub fn flag(&self) -> String {
        self.key.replace('_', "-")
    }

    /// Stores `value`. An error calls the option `name`, which is how the user spelled it.
    pub fn apply(&self, to: &mut Settings, name: &str, value: &str) -> Result<(), SettingError> {
        let is_quote = |character| QUOTES.contains(&character) || CURLY_QUOTES.contains(&character);
        let bare = value.trim().trim_matches(is_quote);
        let bare = match self.values {
            Values::Text => bare.to_owned(),
            _ => bare.to_lowercase(),
        };
        (self.store)(to, &bare).ok_or_else(|| SettingError::BadValue {
            name: name.to_owned(),
            value: value.to_owned(),
            expected: self.values.description(),
        })
    }
}

impl Settings {
    /// Sets the option that [`Definition::named`] finds for `key`.
    pub fn apply(&mut self, key: &str, value: &str) -> Result<(), SettingError> {
        Definition::named(key)?.apply(self, key, value)
    }
}

fn all_keys() -> String {
    let keys: Vec<_> = OPTIONS.iter().map(|option| option.key).collect();
    keys.join(", ")
}

fn level(text: &str) -> Option<Level> {
    Level::ALL.into_iter().find(|level| level.name() == text)
}

fn boundary(text: &str) -> Option<Boundary> {
    let mut boundaries = Boundary::ALL.into_iter();
    boundaries.find(|boundary| boundary.name() == text)
}

fn store_log(settings: &mut Settings, text: &str) -> Option<()> {
    let mut changed = *settings;
    for word in text.split(',').map(str::trim) {
        match switch(word) {
            Some(collects) => changed.log = collects,
            None => changed.log_level = log_level(word)?,
        }
    }
    *settings = changed;
    Some(())
}

fn log_level(text: &str) -> Option<LevelFilter> {
    // The library also takes numbers and the empty string, which are mistakes here.
    text.parse()
        .ok()
        .filter(|level: &LevelFilter| level.to_string() == text)
}

fn switch(text: &str) -> Option<bool> {
    match text {
        "true" | "1" | "on" | "yes" => Some(true),
        "false" | "0" | "off" | "no" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stated_defaults_are_the_true_ones() {
        for option in OPTIONS {
            let mut settings = Settings::default();
            assert_eq!(
                option.apply(&mut settings, option.key, option.default),
                Ok(())
            );
            assert_eq!(settings, Settings::default(), "{}", option.key);
        }
    }

    #[test]
    fn the_switch_and_the_level_of_log_leave_each_other_alone() {
        for (value, collects, level) in [
            ("false", false, LevelFilter::OFF),
            ("DEBUG", true, LevelFilter::DEBUG),
            ("info,false", false, LevelFilter::INFO),
            ("off, trace", false, LevelFilter::TRACE),
        ] {
            let mut settings = Settings::default();
            assert_eq!(settings.apply("log", value), Ok(()));
            assert_eq!((settings.log, settings.diagnostics()), (collects, level));
        }
        for value in ["false,loud", "3", ""] {
            let mut settings = Settings::default();
            let error = settings.apply("log", value).unwrap_err();
            assert!(error.to_string().contains("info, debug or trace"));
            assert_eq!(settings, Settings::default());
        }
    }
}
