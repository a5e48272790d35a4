//! The layer's options, defined once.
//!
//! Each row of [`OPTIONS`] is a command-line flag, a `STAGELIGHT_*` variable and a key in a
//! Perfetto config's `legacy_config`. Flags reach the layer as variables, and a session's
//! config overrides both.

use std::time::Duration;

use arrayvec::ArrayString;

use crate::limits;
pub use crate::timeline::{Boundary, Level};

const QUOTES: [char; 2] = ['"', '\''];

/// The value of every option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    pub level: Level,
    pub details: bool,
    pub always_instrument: bool,
    pub wait_for_session: Duration,
    pub verbose: bool,
    pub frames: bool,
    pub(crate) frame_label: ArrayString<{ limits::NAME_BYTES }>,
    pub slow_frame: Duration,
    pub vsync: bool,
    pub calls: bool,
    pub compiles: bool,
    pub memory: bool,
    pub log: bool,
    pub debug_utils: bool,
    pub hang_timeout: Duration,
    pub hang_markers: bool,
    pub counter_boundary: Boundary,
    /// From 1.
    pub counter_pass: u32,
    pub counter_features: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            level: Level::Pass,
            details: true,
            always_instrument: false,
            wait_for_session: Duration::ZERO,
            verbose: false,
            frames: true,
            frame_label: ArrayString::new(),
            slow_frame: Duration::ZERO,
            vsync: true,
            calls: true,
            compiles: true,
            memory: true,
            log: true,
            debug_utils: false,
            hang_timeout: Duration::from_secs(5),
            hang_markers: true,
            counter_boundary: Boundary::Pass,
            counter_pass: 1,
            counter_features: true,
        }
    }
}

/// One option.
#[derive(Debug)]
pub struct Definition {
    pub key: &'static str,
    pub values: Values,
    pub help: &'static str,
    store: fn(&mut Settings, &str) -> Option<()>,
}

/// What an option accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values {
    Level,
    Switch,
    Duration,
    Text,
    Boundary,
    /// A whole number from 1.
    Ordinal,
}

/// Every option.
pub const OPTIONS: &[Definition] = &[
    Definition {
        key: "level",
        values: Values::Level,
        help: "What to time: submit (command buffers), pass (also labels, passes, dispatches \
               and transfers) or draw (also each draw and barrier) [default: pass]",
        store: |settings, text| level(text).map(|value| settings.level = value),
    },
    Definition {
        key: "details",
        values: Values::Switch,
        help: "Attach render areas, attachments, launch sizes and byte counts to slices \
               [default: true]",
        store: |settings, text| switch(text).map(|value| settings.details = value),
    },
    Definition {
        key: "frames",
        values: Values::Switch,
        help: "Show a slice for each present and frame boundary [default: true]",
        store: |settings, text| switch(text).map(|value| settings.frames = value),
    },
    Definition {
        key: "frame_label",
        values: Values::Text,
        help: "Take each label of this name as a frame. A final * matches any ending",
        store: |settings, text| {
            text.try_into()
                .ok()
                .map(|value| settings.frame_label = value)
        },
    },
    Definition {
        key: "slow_frame",
        values: Values::Duration,
        help: "Fire the trigger stagelight.slow_frame on a frame that takes longer than this; \
               0s is off [default: 0s]",
        store: |settings, text| duration(text).map(|value| settings.slow_frame = value),
    },
    Definition {
        key: "vsync",
        values: Values::Switch,
        help: "Show when frames reached the screen, where the driver tells [default: true]",
        store: |settings, text| switch(text).map(|value| settings.vsync = value),
    },
    Definition {
        key: "calls",
        values: Values::Switch,
        help: "Show submits, presents and waits on their threads, with arrows [default: true]",
        store: |settings, text| switch(text).map(|value| settings.calls = value),
    },
    Definition {
        key: "compiles",
        values: Values::Switch,
        help: "Show the creation of pipelines and shaders on their threads [default: true]",
        store: |settings, text| switch(text).map(|value| settings.compiles = value),
    },
    Definition {
        key: "memory",
        values: Values::Switch,
        help: "Track allocations, binds and frees for vulkan.memory_tracker [default: true]",
        store: |settings, text| switch(text).map(|value| settings.memory = value),
    },
    Definition {
        key: "log",
        values: Values::Switch,
        help: "Collect messages and inserted labels for gpu.log [default: true]",
        store: |settings, text| switch(text).map(|value| settings.log = value),
    },
    Definition {
        key: "debug_utils",
        values: Values::Switch,
        help: "Enable VK_EXT_debug_utils to hear the driver, even if the program neither does so \
               nor runs under validation [default: false]",
        store: |settings, text| switch(text).map(|value| settings.debug_utils = value),
    },
    Definition {
        key: "hang_timeout",
        values: Values::Duration,
        help: "Report a submission that makes no progress for this long; 0s is off \
               [default: 5s]",
        store: |settings, text| duration(text).map(|value| settings.hang_timeout = value),
    },
    Definition {
        key: "hang_markers",
        values: Values::Switch,
        help: "Follow each timestamp with a buffer marker or checkpoint, to name the stage \
               that loses the device [default: true]",
        store: |settings, text| switch(text).map(|value| settings.hang_markers = value),
    },
    Definition {
        key: "counter_boundary",
        values: Values::Boundary,
        help: "What gets counter values: frame (also each command buffer), pass (each render \
               pass and dispatch) or draw (each draw and dispatch) [default: pass]",
        store: |settings, text| {
            let found = Boundary::ALL.into_iter().find(|it| it.name() == text);
            found.map(|value| settings.counter_boundary = value)
        },
    },
    Definition {
        key: "counter_pass",
        values: Values::Ordinal,
        help: "Which pass of the counters' plan to collect [default: 1]",
        store: |settings, text| {
            let number = text.parse().ok().filter(|&number| number > 0);
            number.map(|value| settings.counter_pass = value)
        },
    },
    Definition {
        key: "counter_features",
        values: Values::Switch,
        help: "Enable the device features that counters need, so that a session can ask for \
               them at any time [default: true]",
        store: |settings, text| switch(text).map(|value| settings.counter_features = value),
    },
    Definition {
        key: "always_instrument",
        values: Values::Switch,
        help: "Put timestamps into command buffers even while no session runs, for programs \
               that record them only once [default: false]",
        store: |settings, text| switch(text).map(|value| settings.always_instrument = value),
    },
    Definition {
        key: "wait_for_session",
        values: Values::Duration,
        help: "Hold the program's first vkCreateDevice until a session starts, for at most \
               this long [default: 0s]",
        store: |settings, text| duration(text).map(|value| settings.wait_for_session = value),
    },
    Definition {
        key: "verbose",
        values: Values::Switch,
        help: "Print the Perfetto SDK's log to stderr [default: false]",
        store: |settings, text| switch(text).map(|value| settings.verbose = value),
    },
];

/// A key or value that no option accepts.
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
}

impl Definition {
    /// The environment variable, such as `STAGELIGHT_LEVEL`.
    pub fn variable(&self) -> String {
        format!("STAGELIGHT_{}", self.key.to_ascii_uppercase())
    }

    /// The flag without its dashes, such as `always-instrument`.
    pub fn flag(&self) -> String {
        self.key.replace('_', "-")
    }

    /// Stores `value`. An error calls the option `name`, as the user spelled it.
    pub fn apply(&self, to: &mut Settings, name: &str, value: &str) -> Result<(), SettingError> {
        let bare = value.trim().trim_matches(QUOTES);
        let bare = match self.values {
            Values::Text => bare.to_owned(),
            _ => bare.to_lowercase(),
        };
        (self.store)(to, &bare).ok_or_else(|| SettingError::BadValue {
            name: name.to_owned(),
            value: value.to_owned(),
            expected: match self.values {
                Values::Level => "submit, pass or draw",
                Values::Switch => "true or false",
                Values::Duration => "a time with a unit, such as 500ms or 5s",
                Values::Boundary => "frame, pass or draw",
                Values::Ordinal => "a whole number from 1",
                Values::Text => "a name of at most 256 bytes",
            },
        })
    }
}

impl Settings {
    /// The defaults, changed by `STAGELIGHT_*` variables. A bad or empty one changes nothing.
    pub fn from_environment() -> (Self, Vec<SettingError>) {
        let mut settings = Self::default();
        let errors = OPTIONS.iter().filter_map(|option| {
            let variable = option.variable();
            let value = std::env::var_os(&variable).filter(|value| !value.is_empty())?;
            let result = option.apply(&mut settings, &variable, &value.to_string_lossy());
            result.err()
        });
        let errors = errors.collect();
        (settings, errors)
    }

    /// Applies `key=value` pairs, separated by spaces, commas, semicolons or lines.
    /// A bare key turns a switch on, and quotes keep a value whole. Good pairs take effect even
    /// beside bad ones.
    pub fn apply_pairs(&mut self, text: &str) -> Vec<SettingError> {
        let pairs = split_pairs(text);
        let errors = pairs.iter().filter(|it| !it.is_empty()).filter_map(|pair| {
            let (key, value) = pair.split_once('=').unwrap_or((pair, "true"));
            let wanted = key.to_ascii_lowercase().replace('-', "_");
            match OPTIONS.iter().find(|option| option.key == wanted) {
                Some(option) => option.apply(self, key, value).err(),
                None => Some(SettingError::UnknownKey(key.to_owned())),
            }
        });
        errors.collect()
    }
}

/// Gives each pair as `key=value` or `key`, between empty strings.
fn split_pairs(text: &str) -> Vec<String> {
    let (mut pairs, mut pair, mut rest) = (Vec::new(), String::new(), text);
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        let quoted = rest.split_once(next);
        match quoted.filter(|_| QUOTES.contains(&next) && pair.ends_with('=')) {
            Some((value, after)) => (pair, rest) = (pair + value, after),
            None if next == '=' || next == ':' => (pair, rest) = (pair + "=", rest.trim_start()),
            None if next.is_whitespace() && rest.trim_start().starts_with(['=', ':']) => {}
            None if next.is_whitespace() || next == ',' || next == ';' => {
                pairs.push(std::mem::take(&mut pair));
            }
            None => pair.push(next),
        }
    }
    pairs.push(pair);
    pairs
}

fn all_keys() -> String {
    let keys: Vec<_> = OPTIONS.iter().map(|option| option.key).collect();
    keys.join(", ")
}

fn level(text: &str) -> Option<Level> {
    Level::ALL.into_iter().find(|level| level.name() == text)
}

fn switch(text: &str) -> Option<bool> {
    match text {
        "true" | "1" | "on" | "yes" => Some(true),
        "false" | "0" | "off" | "no" => Some(false),
        _ => None,
    }
}

fn duration(text: &str) -> Option<Duration> {
    humantime::parse_duration(text).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_label_keeps_its_case_spaces_and_separators() {
        let mut settings = Settings::default();
        let errors = settings.apply_pairs("frame_label = 'Step: a, b' level=draw");
        assert_eq!(errors, []);
        assert_eq!(settings.frame_label.as_str(), "Step: a, b");
        assert_eq!(settings.level, Level::Draw);
    }

    #[test]
    fn pairs_are_read_as_people_type_them() {
        let expected = Settings {
            level: Level::Draw,
            details: false,
            always_instrument: true,
            ..Settings::default()
        };
        for text in [
            "level=draw details=false always_instrument=true",
            " Level = DRAW,\r\n details: off; always-instrument ",
            "level='draw',details=0,always_instrument=1,",
        ] {
            let mut settings = Settings::default();
            assert_eq!(settings.apply_pairs(text), [], "{text}");
            assert_eq!(settings, expected, "{text}");
        }
    }

    #[test]
    fn a_bad_pair_is_named_and_spoils_no_other() {
        let mut settings = Settings::default();
        let errors = settings.apply_pairs("level=drwa colour=red details=no wait_for_session=5");
        let messages: Vec<_> = errors.iter().map(ToString::to_string).collect();
        assert_eq!(
            messages[0],
            r#""drwa" is not a valid level: expected submit, pass or draw"#
        );
        assert!(messages[1].starts_with(r#"unknown option "colour": the options are level,"#));
        assert!(messages[2].contains("a time with a unit"));
        assert_eq!((settings.level, settings.details), (Level::Pass, false));
    }
}
