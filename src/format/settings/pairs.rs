//! Settings as `key=value` pairs in one string, as a Perfetto config's `legacy_config` has them.

use super::options::{QUOTES, SettingError};
use super::values::Settings;

const ASSIGNMENTS: [char; 2] = ['=', ':'];

impl Settings {
    /// Applies `key=value` pairs, separated by spaces, commas, semicolons or lines.
    ///
    /// A bare key turns a switch on, and quotes keep a value whole. Good pairs take effect even
    /// beside bad ones.
    pub fn apply_pairs(&mut self, text: &str) -> Vec<SettingError> {
        let mut errors = Vec::new();
        for pair in split_pairs(text) {
            let (key, value) = pair.split_once('=').unwrap_or((&pair, "true"));
            errors.extend(self.apply(key, value).err());
        }
        errors
    }
}

/// Returns each pair in the form `key=value` or `key`.
fn split_pairs(text: &str) -> Vec<String> {
    let mut pairs = Vec::new();
    let mut pair = String::new();
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        if QUOTES.contains(&next)
            && pair.ends_with('=')
            && let Some((value, after)) = rest.split_once(next)
        {
            pair.push_str(value);
            rest = after;
        } else if ASSIGNMENTS.contains(&next) {
            pair.push('=');
            rest = rest.trim_start();
        } else if next.is_whitespace() && rest.trim_start().starts_with(ASSIGNMENTS) {
            // A space before the sign does not end the pair.
        } else if next.is_whitespace() || next == ',' || next == ';' {
            pairs.push(std::mem::take(&mut pair));
        } else {
            pair.push(next);
        }
    }
    pairs.push(pair);
    pairs.retain(|pair| !pair.is_empty());
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::level::Level;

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
