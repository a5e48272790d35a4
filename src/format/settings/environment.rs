//! Settings from outside the program: variables, and the `vk_layer_settings.txt` that Vulkan
//! Configurator writes. The names and the order of search are those of Khronos's layers.
//!
//! This crate makes no system call, so the caller lends it the means to read both.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::options::{OPTIONS, QUOTES, SettingError};
use super::values::Settings;
use crate::text_file;

const FILE_NAME: &str = "vk_layer_settings.txt";
/// This is the layer's name without `VK_LAYER_`.
const SCOPE: &str = "stagelight_perfetto";

/// What was wrong with the settings in the environment.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Problems {
    /// Each of these settings was left as it had been.
    pub errors: Vec<SettingError>,
    /// These say that the file may have been misread.
    pub warnings: Vec<String>,
}

impl Settings {
    /// Applies the first settings file that there is, and then the variables.
    ///
    /// `open` must return `None` for anything but a regular file, because opening a pipe could
    /// block the program.
    pub fn apply_environment<File: Read>(
        &mut self,
        variable: impl Fn(&str) -> Option<OsString>,
        open: impl Fn(&Path) -> Option<io::Result<File>>,
    ) -> Problems {
        let mut problems = Problems::default();
        for path in possible_files(&variable) {
            if let Some(file) = open(&path) {
                problems = self.apply_file(&path.display().to_string(), file);
                break;
            }
        }
        problems.errors.extend(self.apply_variables(variable));
        problems
    }

    /// Applies each option's variables. An empty one changes nothing.
    pub fn apply_variables(
        &mut self,
        variable: impl Fn(&str) -> Option<OsString>,
    ) -> Vec<SettingError> {
        let mut errors = Vec::new();
        for option in OPTIONS {
            let khronos_name = format!("VK_{SCOPE}_{}", option.key).to_ascii_uppercase();
            for name in [khronos_name, option.variable()] {
                if let Some(value) = variable(&name).filter(|value| !value.is_empty()) {
                    errors.extend(option.apply(self, &name, &value.to_string_lossy()).err());
                }
            }
        }
        errors
    }

    fn apply_file(&mut self, path: &str, file: io::Result<impl Read>) -> Problems {
        let mut problems = Problems::default();
        let bytes = file.and_then(|file| text_file::read_bytes(file, text_file::HANDWRITTEN_MIB));
        let bytes = match bytes {
            Ok(bytes) => bytes,
            Err(error) => {
                problems.errors.push(SettingError::Unreadable {
                    path: path.into(),
                    cause: error.to_string(),
                });
                return problems;
            }
        };
        // The file is shared with other layers, so this alone must not stop a recording.
        if !text_file::is_text(&bytes) {
            let warning = format!("{path}: {}", text_file::NOT_TEXT);
            problems.warnings.push(warning);
        }

        let decoded = text_file::decode(&bytes);
        let mut encoding_matters = false;
        for (number, line) in (1..).zip(text_file::lines(&decoded.text)) {
            let Some((key, value)) = our_setting(line) else {
                continue;
            };
            encoding_matters |= !value.is_ascii();
            if let Err(error) = self.apply(key, value) {
                problems.errors.push(SettingError::InFile {
                    path: path.into(),
                    line: number,
                    error: error.into(),
                });
            }
        }
        if let Some(doubt) = decoded.doubt.filter(|_| encoding_matters) {
            problems.warnings.push(format!("{path}: {doubt}"));
        }
        problems
    }
}

/// Returns the key and the value on a line of the file, unless the line is another layer's.
fn our_setting(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=').unwrap_or((line, ""));
    let (scope, key) = name.split('#').next()?.trim().split_once('.')?;
    let scope = scope.to_ascii_lowercase();
    let is_ours = [SCOPE, "stagelight"].contains(&scope.trim_start_matches("vk_layer_"));
    is_ours.then(|| (key, without_comment(value.trim())))
}

/// A `#` starts a comment, unless it stands between quotes.
fn without_comment(value: &str) -> &str {
    let closing = |quote| Some(value.strip_prefix(quote)?.find(quote)? + 1);
    let unquoted = QUOTES.into_iter().find_map(closing).unwrap_or(0);
    match value[unquoted..].find('#') {
        Some(comment) => value[..unquoted + comment].trim_end(),
        None => value,
    }
}

/// Lists the paths at which the settings file may be, best first.
fn possible_files(variable: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let path_in = |name| variable(name).map(PathBuf::from);
    let directory_in = |name| path_in(name).filter(|path| path.has_root());
    let data_home = directory_in("XDG_DATA_HOME")
        .or_else(|| directory_in("HOME").map(|home| home.join(".local/share")));

    let mut paths = Vec::new();
    paths.extend(data_home.map(|data| data.join("vulkan/settings.d").join(FILE_NAME)));
    // This variable names either the file or its directory.
    if let Some(named) = path_in("VK_LAYER_SETTINGS_PATH") {
        paths.extend([named.join(FILE_NAME), named]);
    }
    paths.push(FILE_NAME.into());
    paths
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::level::Level;

    fn apply(file: &[u8]) -> (Settings, Problems) {
        let mut settings = Settings::default();
        let problems = settings.apply_file("s.txt", Ok(file));
        (settings, problems)
    }

    #[test]
    fn a_label_is_the_same_however_its_line_is_written() {
        for line in [
            &b"stagelight_perfetto.frame_label = \"Frame #*\" # each"[..],
            b"VK_LAYER_STAGELIGHT_perfetto.frame_label='Frame #*'",
            b"\xef\xbb\xbfstagelight.frame_label = 'Frame #*'\n# \xc9tape",
            b"# CR alone\r\xc2\xa0stagelight.frame_label = 'Frame #*'\r\x1a",
        ] {
            let (settings, problems) = apply(line);
            assert_eq!(problems, Problems::default());
            assert_eq!(&settings.frame_label, "Frame #*");
        }
    }

    #[test]
    fn a_label_is_the_same_however_the_file_is_saved() {
        let text = "stagelight.frame_label = scène\u{a0}1\r\n";
        let marked = format!("\u{feff}{text}");
        let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let (windows, ..) = encoding_rs::WINDOWS_1252.encode(text);
        for file in [text.as_bytes(), marked.as_bytes(), &utf16, &windows] {
            let (settings, problems) = apply(file);
            assert_eq!(&settings.frame_label, "scène\u{a0}1");
            assert_eq!(problems, Problems::default());
        }
        let (_, problems) = apply(&[text.as_bytes(), b"# \xff"].concat());
        assert!(problems.warnings[0].starts_with("s.txt: line 2 is not UTF-8"));
    }

    #[test]
    fn a_file_gives_our_lines_and_names_the_bad_ones() {
        let (settings, problems) = apply(
            b"# stagelight_perfetto.calls = false\n\
            khronos_validation.level = what\n \
            Stagelight_Perfetto.level= DRAW # slow\n\
            stagelight_perfetto.frame_label = \n\
            stagelight_perfetto.details\n\
            stagelight_perfetto.colour = red",
        );
        let errors = Vec::from_iter(problems.errors.iter().map(ToString::to_string));
        assert_eq!(errors.len(), 2);
        assert_eq!(
            errors[0],
            r#"s.txt:5: "" is not a valid details: expected true or false"#
        );
        assert!(errors[1].starts_with(r#"s.txt:6: unknown option "colour""#));
        let expected = Settings {
            level: Level::Draw,
            ..Settings::default()
        };
        assert_eq!(settings, expected);
    }
}
