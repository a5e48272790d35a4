//! A file of the kernel's that stays open, and is read again from its start.
//!
//! Opening a file for each reading would disturb a program that counts on the number of its next
//! descriptor. Some programs close descriptors that they do not own, and their next files take the
//! numbers. So a descriptor is used, and closed, only while it still stands for our file.

use std::fs::File;
use std::io;
use std::os::fd::IntoRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

/// The kernel gives an attribute one page.
const LONGEST_FILE: usize = 4096;

pub struct KeptFile {
    path: PathBuf,
    /// This is `None` only while it is dropped.
    file: Option<File>,
    identity: (u64, u64),
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|status| (status.dev(), status.ino()))
}

impl KeptFile {
    /// An error is a clause that names the file.
    pub fn open(path: &Path) -> Result<Self, String> {
        let opened = File::open(path).and_then(|file| Ok((identity(&file)?, file)));
        let (identity, file) = opened.map_err(|error| unreadable(path, &error))?;
        Ok(Self {
            path: path.into(),
            file: Some(file),
            identity,
        })
    }

    fn still_ours(&self) -> Option<&File> {
        self.file
            .as_ref()
            .filter(|file| identity(file).ok() == Some(self.identity))
    }

    pub fn bytes(&self) -> Result<Vec<u8>, String> {
        let file = self
            .still_ours()
            .ok_or("the program closed our descriptor")?;
        let mut bytes = vec![0; LONGEST_FILE];
        let length = file.read_at(&mut bytes, 0);
        bytes.truncate(length.map_err(|error| unreadable(&self.path, &error))?);
        Ok(bytes)
    }

    /// Returns the text without the white space around it.
    pub fn text(&self) -> Result<String, String> {
        let bytes = self.bytes()?;
        let before_padding = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        Ok(String::from_utf8_lossy(before_padding).trim().into())
    }

    pub fn number(&self) -> Result<f64, String> {
        let number = self.text()?.parse::<i64>();
        number
            .map(|number| number as f64)
            .map_err(|_| format!("{} holds no number", self.path.display()))
    }
}

impl Drop for KeptFile {
    fn drop(&mut self) {
        if self.still_ours().is_none() {
            _ = self.file.take().map(IntoRawFd::into_raw_fd);
        }
    }
}

fn unreadable(path: &Path, error: &io::Error) -> String {
    format!("cannot read {}: {error}", path.display())
}
