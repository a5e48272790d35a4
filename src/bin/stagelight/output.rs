//! A trace file. It grows beside its destination, and takes that place only at the end.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

pub struct Output {
    /// This is the path as the user wrote it.
    pub name: PathBuf,
    /// This is the same path with its links followed.
    destination: PathBuf,
    partial: NamedTempFile,
}

impl Output {
    pub fn create(name: &Path) -> Result<Self> {
        let create = || {
            ensure!(
                name != Path::new("-"),
                "it must be a file, not standard output"
            );
            let destination = name.canonicalize().or_else(|_| std::path::absolute(name))?;
            let replaceable = fs::metadata(&destination).map_or(true, |found| found.is_file());
            let names_directory = name.as_os_str().as_encoded_bytes().ends_with(b"/");
            ensure!(replaceable && !names_directory, "it is not a regular file");
            let directory = destination.parent().context("it is not a file")?;
            ensure!(
                directory.is_dir(),
                "there is no directory {}",
                directory.display()
            );
            let mut prefix = destination
                .file_name()
                .context("it is not a file")?
                .to_owned();
            prefix.push(".");
            let partial = tempfile::Builder::new()
                .prefix(&prefix)
                .suffix(".partial")
                .permissions(PermissionsExt::from_mode(0o666))
                .tempfile_in(directory)?;
            Ok(Self {
                name: name.into(),
                destination,
                partial,
            })
        };
        create().with_context(|| format!("cannot write {}", name.display()))
    }

    pub fn partial_path(&self) -> &Path {
        self.partial.path()
    }

    pub fn file(&self) -> io::Result<File> {
        self.partial.reopen()
    }

    pub fn replaces_a_file(&self) -> bool {
        self.destination.exists()
    }

    /// With `keep_earlier`, a file that is in the way gets a new name, which is returned.
    /// If this fails, the new trace stays under its temporary name.
    pub fn save(self, keep_earlier: bool) -> Result<Option<PathBuf>> {
        let earlier = (keep_earlier && self.replaces_a_file()).then(|| self.name_for_earlier());
        let (_, partial) = self.partial.keep()?;
        let set_aside = earlier
            .as_ref()
            .map_or(Ok(()), |to| fs::rename(&self.destination, to));
        let saved = set_aside.and_then(|()| fs::rename(&partial, &self.destination));
        saved.with_context(|| {
            format!(
                "cannot move {} to {}",
                partial.display(),
                self.name.display()
            )
        })?;
        Ok(earlier)
    }

    /// Returns `cube.earlier.pftrace`, then `cube.earlier-2.pftrace`, and so on.
    fn name_for_earlier(&self) -> PathBuf {
        unused_sibling(&self.destination, |nth| match nth {
            1 => "earlier".to_owned(),
            _ => format!("earlier-{nth}"),
        })
    }
}

/// Fails if writing `output` would destroy one of the command's `inputs`.
pub fn ensure_no_input(
    output: &Path,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<()> {
    ensure!(
        !inputs
            .into_iter()
            .any(|input| same_file(input.as_ref(), output)),
        "{} is an input, and will not be overwritten",
        output.display()
    );
    Ok(())
}

pub fn same_file(one: &Path, other: &Path) -> bool {
    matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
}

/// Puts a tag before the extension of `path`: the first, counted from 1, that names no file.
pub fn unused_sibling(path: &Path, tag: impl Fn(u64) -> String) -> PathBuf {
    let name = |nth| {
        let mut sibling = path.with_extension(tag(nth));
        if let Some(extension) = path.extension() {
            sibling.as_mut_os_string().push(".");
            sibling.as_mut_os_string().push(extension);
        }
        sibling
    };
    let unused = (1u64..)
        .map(name)
        .find(|path| path.symlink_metadata().is_err());
    unused.expect("a directory holds finitely many files")
}
