//! Keeps the trace of an earlier run, where no later step can take it for that of this run.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::output::unused_sibling;
use crate::say;

pub struct EarlierTrace {
    /// The trace was at this path, where the new one is to be.
    origin: PathBuf,
    kept_as: Option<PathBuf>,
}

impl EarlierTrace {
    /// Renames `cube.pftrace` to `cube.pftrace.earlier`, which `*.pftrace` does not match either.
    pub fn set_aside(origin: &Path) -> Result<Self> {
        let aside = |nth| {
            let mut path = origin.to_owned();
            path.as_mut_os_string().push(format!(".{}", tag(nth)));
            path
        };
        let kept_as = origin.exists().then(|| {
            let mut candidates = (1u64..).map(aside);
            candidates.find(|path| path.symlink_metadata().is_err())
        });
        let kept_as = kept_as.flatten();
        if let Some(path) = &kept_as {
            fs::rename(origin, path)
                .with_context(|| format!("cannot write {}", origin.display()))?;
        }
        Ok(Self {
            origin: origin.into(),
            kept_as,
        })
    }

    pub fn discard(mut self) {
        self.kept_as.take_if(|path| fs::remove_file(path).is_ok());
    }
}

impl Drop for EarlierTrace {
    /// Beside a new trace the earlier one cannot pass for that, and gets its extension back.
    fn drop(&mut self) {
        let Some(mut path) = self.kept_as.take() else {
            return;
        };
        let sibling = unused_sibling(&self.origin, tag);
        if self.origin.exists() && fs::rename(&path, &sibling).is_ok() {
            path = sibling;
        }
        say(format_args!(
            "the earlier trace is kept as {}",
            path.display()
        ));
    }
}

fn tag(nth: u64) -> String {
    match nth {
        1 => "earlier".to_owned(),
        _ => format!("earlier-{nth}"),
    }
}
