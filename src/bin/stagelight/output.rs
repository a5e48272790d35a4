//! A file that a command writes. It grows beside its destination, and takes that place only at the
//! end, with the owner and the permissions of the file that it replaces.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::Access;
use tempfile::NamedTempFile;

/// The kernel follows no more links in a row than this.
const MOST_LINKS: usize = 40;

pub struct Output {
    /// This is the path as the user wrote it.
    pub name: PathBuf,
    /// This is the same path with its links followed.
    destination: PathBuf,
    /// The file takes its owner and permissions from this one.
    pub model: Option<Metadata>,
    partial: NamedTempFile,
}

impl Output {
    pub fn create(name: &Path) -> Result<Self> {
        Self::create_like(name, fs::metadata(name).ok())
    }

    /// Begins another file for the same destination.
    pub fn another(&self) -> Result<Self> {
        Self::create_like(&self.name, self.model.clone())
    }

    pub fn create_like(name: &Path, model: Option<Metadata>) -> Result<Self> {
        let create = || {
            let destination = follow_links(name)?.filter(|_| name != Path::new("-"));
            let destination = destination.context("it must be a file, not standard output")?;
            if let Ok(found) = fs::metadata(&destination) {
                ensure!(found.is_file(), "it is not a regular file");
                rustix::fs::access(&destination, Access::WRITE_OK).map_err(io::Error::from)?;
            }
            let names_directory = name.as_os_str().as_encoded_bytes().ends_with(b"/");
            ensure!(!names_directory, "it is not a regular file");
            anyhow::Ok(Self {
                name: name.into(),
                partial: create_partial(&destination, model.as_ref())?,
                destination,
                model,
            })
        };
        create().with_context(|| cannot_write(name))
    }

    pub fn partial_path(&self) -> &Path {
        self.partial.path()
    }

    pub fn file(&self) -> io::Result<File> {
        self.partial.reopen()
    }

    pub fn destination(&self) -> &Path {
        &self.destination
    }

    /// If this fails, the new file stays under its temporary name.
    pub fn save(self) -> Result<()> {
        let (_, partial) = self.partial.keep()?;
        fs::rename(&partial, &self.destination).with_context(|| {
            format!(
                "cannot move {} to {}",
                partial.display(),
                self.name.display()
            )
        })
    }

    fn fill(&self, text: &str) -> Result<()> {
        let mut file = self.partial.as_file();
        // Some file systems tell of a full disk only when the data goes out.
        let written = file
            .write_all(text.as_bytes())
            .and_then(|()| file.sync_data());
        written.with_context(|| cannot_write(&self.name))
    }
}

fn cannot_write(name: &Path) -> String {
    format!("cannot write {}", name.display())
}

fn create_partial(destination: &Path, model: Option<&Metadata>) -> Result<NamedTempFile> {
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
    // Nobody else may open a file before it has its model's group.
    let mode = if model.is_some() { 0o600 } else { 0o666 };
    let partial = tempfile::Builder::new()
        .prefix(&prefix)
        .suffix(".partial")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(directory)?;
    if let Some(model) = model {
        let file = partial.as_file();
        // Only root may give a file away, and some file systems have no owners or permissions.
        _ = fchown(file, Some(model.uid()), None);
        let has_group = fchown(file, None, Some(model.gid())).is_ok();
        let kept = if has_group { 0o777 } else { 0o707 };
        _ = file.set_permissions(Permissions::from_mode(model.mode() & kept));
    }
    Ok(partial)
}

/// Follows links, even to a file that does not exist. Returns `None` for a path such as
/// `/dev/stdout`, which stands for an open descriptor and not for the file behind that.
fn follow_links(name: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = std::path::absolute(name)?;
    for _ in 0..MOST_LINKS {
        let (Some(directory), Ok(target)) = (path.parent(), fs::read_link(&path)) else {
            return Ok(Some(path));
        };
        let directory = directory.canonicalize()?;
        if directory.starts_with("/proc") {
            return Ok(None);
        }
        path = directory.join(target);
    }
    Err(rustix::io::Errno::LOOP.into())
}

/// Replaces a file by `text`, wholly or not at all. A stream gets `text` after what it has.
pub fn write_text(name: &Path, text: &str) -> Result<()> {
    let is_stream = matches!(follow_links(name), Ok(None))
        || fs::metadata(name).is_ok_and(|found| !found.is_file() && !found.is_dir());
    if is_stream {
        return append_to_stream(name, text).with_context(|| cannot_write(name));
    }
    let output = Output::create(name)?;
    output.fill(text)?;
    output.save()
}

/// Replaces one of many files, wholly or not at all, without waiting for the disk.
pub fn write_bytes(name: &Path, bytes: &[u8]) -> Result<()> {
    let output = Output::create(name)?;
    let written = output.partial.as_file().write_all(bytes);
    written.with_context(|| cannot_write(name))?;
    output.save()
}

/// Our own streams are not opened anew, because their other writers would not see our position.
fn append_to_stream(name: &Path, text: &str) -> Result<()> {
    if same_file(name, Path::new("/dev/stdout")) {
        return crate::stdout::print(text);
    }
    if same_file(name, Path::new("/dev/stderr")) {
        return Ok(io::stderr().write_all(text.as_bytes())?);
    }
    Ok(File::options()
        .append(true)
        .open(name)?
        .write_all(text.as_bytes())?)
}

/// Writes a file that does not exist yet, wholly or not at all.
pub fn write_new_text(name: &Path, text: &str) -> Result<()> {
    let output = Output::create(name)?;
    output.fill(text)?;
    let saved = output.partial.persist_noclobber(&output.destination);
    saved
        .map_err(|failure| failure.error)
        .with_context(|| cannot_write(name))?;
    Ok(())
}

/// Fails if writing `output` would destroy one of the command's `inputs`.
pub fn ensure_no_input(
    output: &Path,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<()> {
    let is_at_risk = |input: &Path| same_file(input, output) && input.is_file();
    ensure!(
        !inputs.into_iter().any(|input| is_at_risk(input.as_ref())),
        "{} is an input, and will not be overwritten",
        output.display()
    );
    Ok(())
}

pub fn same_file(one: &Path, other: &Path) -> bool {
    let identity = |path| {
        fs::metadata(path)
            .map(|found| (found.dev(), found.ino()))
            .ok()
    };
    identity(one).is_some() && identity(one) == identity(other)
}

/// Returns the file that writing to `name` would create or replace. A stream has none.
pub fn replaced_by(name: &Path) -> Option<PathBuf> {
    let path = follow_links(name).ok()??;
    let path = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
    fs::metadata(&path)
        .map_or(true, |found| found.is_file())
        .then_some(path)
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
