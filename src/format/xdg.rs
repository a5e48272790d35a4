//! The user's base directories, as the XDG specification defines them.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

/// The directory that a variable names. A relative one counts as none.
pub fn directory(variable: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(variable)?);
    path.is_absolute().then_some(path)
}

fn own(variable: &str, under_home: &str) -> Option<PathBuf> {
    directory(variable).or_else(|| Some(directory("HOME")?.join(under_home)))
}

fn list(variable: &str, default: &str) -> OsString {
    let given = env::var_os(variable).filter(|value| !value.is_empty());
    given.unwrap_or_else(|| default.into())
}

pub fn cache_home() -> Option<PathBuf> {
    own("XDG_CACHE_HOME", ".cache")
}

pub fn config_home() -> Option<PathBuf> {
    own("XDG_CONFIG_HOME", ".config")
}

pub fn data_home() -> Option<PathBuf> {
    own("XDG_DATA_HOME", ".local/share")
}

/// With colons between them.
pub fn config_dirs() -> OsString {
    list("XDG_CONFIG_DIRS", "/etc/xdg")
}

/// With colons between them.
pub fn data_dirs() -> OsString {
    list("XDG_DATA_DIRS", "/usr/local/share:/usr/share")
}
