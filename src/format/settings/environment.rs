//! Settings from outside the program: `vk_layer_settings.txt`, which Vulkan Configurator writes,
//! and variables. Names and order are those that Khronos's layers have.

use std::env;
use std::path::{Path, PathBuf};

use super::{OPTIONS, QUOTES, SettingError, Settings};
use crate::{text_file, xdg};

const FILE_NAME: &str = "vk_layer_settings.txt";
/// The layer's name without `VK_LAYER_`.
const SCOPE: &str = "stagelight_perfetto";

impl Settings {
    /// The defaults, changed by the settings file and by variables.
    pub fn from_environment() -> (Self, Vec<SettingError>) {
        let mut settings = Self::default();
        let errors = settings.apply_environment();
        (settings, errors)
    }

    /// A bad setting or an empty variable changes nothing.
    pub fn apply_environment(&mut self) -> Vec<SettingError> {
        let mut errors = find_file().map_or_else(Vec::new, |path| self.apply_file(&path));
        for option in OPTIONS {
            let standard = format!("VK_{SCOPE}_{}", option.key).to_ascii_uppercase();
            for variable in [standard, option.variable()] {
                if let Some(value) = env::var_os(&variable).filter(|value| !value.is_empty()) {
                    errors.extend(
                        option
                            .apply(self, &variable, &value.to_string_lossy())
                            .err(),
                    );
                }
            }
        }
        errors
    }

    fn apply_file(&mut self, file: &Path) -> Vec<SettingError> {
        let path = file.display().to_string();
        match text_file::read(file) {
            Ok(bytes) => self.apply_lines(&path, &text_file::decode(&bytes)),
            Err(error) => {
                let cause = error.to_string();
                vec![SettingError::Unreadable { path, cause }]
            }
        }
    }

    /// Other layers' lines are none of our business, whatever they hold.
    fn apply_lines(&mut self, path: &str, text: &str) -> Vec<SettingError> {
        let errors = (1..).zip(text.lines()).filter_map(|(number, line)| {
            let (name, value) = line.split_once('=').unwrap_or((line, ""));
            let (scope, key) = name.split('#').next()?.trim().split_once('.')?;
            let scope = scope.to_ascii_lowercase();
            let ours = [SCOPE, "stagelight"].contains(&scope.trim_start_matches("vk_layer_"));
            let error = ours
                .then(|| self.apply(key, without_comment(value.trim())))?
                .err()?;
            Some(SettingError::InFile {
                place: format!("{path}:{number}"),
                error: error.into(),
            })
        });
        errors.collect()
    }
}

/// A `#` within quotes starts none.
fn without_comment(value: &str) -> &str {
    let closing = |quote| Some(value.strip_prefix(quote)?.find(quote)? + 1);
    let from = QUOTES.into_iter().find_map(closing).unwrap_or(0);
    let comment = value[from..].find('#').map(|it| from + it);
    value[..comment.unwrap_or(value.len())].trim_end()
}

fn find_file() -> Option<PathBuf> {
    let configurator = xdg::data_home().map(|it| it.join("vulkan/settings.d").join(FILE_NAME));
    let named = env::var_os("VK_LAYER_SETTINGS_PATH").map(PathBuf::from);
    let named = named.map(|it| if it.is_dir() { it.join(FILE_NAME) } else { it });
    let places = [configurator, named, Some(FILE_NAME.into())];
    // Opening a pipe could block the program.
    places.into_iter().flatten().find(|path| path.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Level;

    #[test]
    fn a_label_is_the_same_however_its_line_is_written() {
        for line in [
            &b"stagelight_perfetto.frame_label = \"Frame #*\" # each"[..],
            b"VK_LAYER_STAGELIGHT_perfetto.frame_label='Frame #*'",
            b"\xef\xbb\xbfstagelight.frame_label = 'Frame #*'\n# \xc9tape",
        ] {
            let mut settings = Settings::default();
            assert_eq!(settings.apply_lines("s.txt", &text_file::decode(line)), []);
            assert_eq!(&settings.frame_label, "Frame #*");
        }
    }

    #[test]
    fn a_file_gives_our_lines_and_names_the_bad_ones() {
        let mut settings = Settings::default();
        let text = "# stagelight_perfetto.calls = false\n\
            khronos_validation.level = what\n \
            Stagelight_Perfetto.level= DRAW # slow\n\
            stagelight_perfetto.frame_label = \n\
            stagelight_perfetto.details\n\
            stagelight_perfetto.colour = red";
        let errors = settings.apply_lines("s.txt", text);
        let errors = Vec::from_iter(errors.iter().map(ToString::to_string));
        assert_eq!(errors.len(), 2);
        assert_eq!(
            errors[0],
            r#"s.txt:5: "" is not a valid details: expected true or false"#
        );
        assert!(errors[1].starts_with(r#"s.txt:6: unknown option "colour""#));
        let level = Level::Draw;
        assert_eq!(
            settings,
            Settings {
                level,
                ..Settings::default()
            }
        );
    }
}
