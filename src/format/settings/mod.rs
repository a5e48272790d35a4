//! The layer's options, defined once.
//!
//! Each row of [`OPTIONS`] is a Vulkan layer setting, a `STAGELIGHT_*` variable, a command-line
//! flag and a key in a Perfetto config's `legacy_config`, each of which overrides the one before.
//! Flags reach the layer as variables.

mod environment;
mod options;

use std::time::Duration;

use arrayvec::ArrayString;
use tracing::level_filters::LevelFilter;

pub use crate::level::{Boundary, Level};
use crate::limits;
pub use options::{Definition, OPTIONS, Values};

/// What the Vulkan loader calls us.
pub const LAYER_NAME: &str = "VK_LAYER_STAGELIGHT_perfetto";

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
    pub frame_label: ArrayString<{ limits::NAME_BYTES }>,
    pub slow_frame: Duration,
    pub vsync: bool,
    pub calls: bool,
    pub compiles: bool,
    pub memory: bool,
    pub log: bool,
    /// The option `log` sets this when its value is a level, and not a switch.
    pub log_level: LevelFilter,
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
            log_level: LevelFilter::OFF,
            debug_utils: false,
            hang_timeout: Duration::from_secs(5),
            hang_markers: true,
            counter_boundary: Boundary::Pass,
            counter_pass: 1,
            counter_features: true,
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
    #[error("unknown option {0:?}: the options are {keys}", keys = options::all_keys())]
    UnknownKey(String),
    /// `place` is a file and a line.
    #[error("{place}: {error}")]
    InFile { place: String, error: Box<Self> },
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: String, cause: String },
}

impl Settings {
    /// Returns how much of our own diagnostics the user wants to see on stderr.
    pub fn diagnostics(&self) -> LevelFilter {
        if self.verbose {
            self.log_level.max(LevelFilter::DEBUG)
        } else {
            self.log_level
        }
    }

    /// Applies `key=value` pairs, separated by spaces, commas, semicolons or lines.
    /// A bare key turns a switch on, and quotes keep a value whole. Good pairs take effect even
    /// beside bad ones.
    pub fn apply_pairs(&mut self, text: &str) -> Vec<SettingError> {
        let pairs = split_pairs(text);
        let errors = pairs.iter().filter(|it| !it.is_empty()).filter_map(|pair| {
            let (key, value) = pair.split_once('=').unwrap_or((pair, "true"));
            self.apply(key, value).err()
        });
        errors.collect()
    }

    /// Sets the option `key`, in any letter case and with dashes or underscores.
    pub fn apply(&mut self, key: &str, value: &str) -> Result<(), SettingError> {
        Definition::named(key)?.apply(self, key, value)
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
