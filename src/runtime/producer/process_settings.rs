//! The settings of the whole process, from the program and its environment.

use std::env;
use std::fs::File;
use std::sync::{Once, OnceLock};

use stagelight_format::settings::Settings;

use crate::host;

/// These are the settings that the program gave to its first `vkCreateInstance`.
static PROGRAMS_SETTINGS: OnceLock<Vec<(String, String)>> = OnceLock::new();
static SETTINGS: OnceLock<Settings> = OnceLock::new();

/// Takes the keys and values that the program gives for an instance, before the producer starts.
pub fn configure(pairs: &[(String, String)]) {
    static WARNING: Once = Once::new();
    let first = PROGRAMS_SETTINGS.get_or_init(|| pairs.to_vec());
    if !pairs.is_empty() && pairs != first {
        let text = "only the layer settings of a process's first instance count";
        WARNING.call_once(|| host::warn(text));
    }
}

/// Returns the process's own settings, which a session's config may override.
pub fn settings() -> &'static Settings {
    SETTINGS.get_or_init(|| {
        let mut settings = Settings::default();
        let mut errors = Vec::new();
        for (key, value) in PROGRAMS_SETTINGS.get().into_iter().flatten() {
            errors.extend(settings.apply(key, value).err());
        }
        let problems = settings.apply_environment(
            |name| env::var_os(name),
            |path| path.is_file().then(|| File::open(path)),
        );
        for error in errors.into_iter().chain(problems.errors) {
            host::warn(format_args!("{error}; using the default"));
        }
        for warning in problems.warnings {
            host::warn(warning);
        }
        settings
    })
}
