//! What the dynamic linker knows of the libraries in this process.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::NonNull;

/// Returns the file of the library that holds an address, if one does.
pub fn library_at(address: usize) -> Option<PathBuf> {
    // SAFETY: `Dl_info` holds only pointers, for which null is valid.
    let mut found: libc::Dl_info = unsafe { std::mem::zeroed() };
    // SAFETY: `dladdr` accepts any address, and `found` is writable.
    let is_found = unsafe { libc::dladdr(std::ptr::without_provenance(address), &mut found) } != 0;
    if !is_found || found.dli_fname.is_null() {
        return None;
    }
    // SAFETY: where `dladdr` succeeds, it gives a terminated path.
    let path = unsafe { CStr::from_ptr(found.dli_fname) };
    Some(OsStr::from_bytes(path.to_bytes()).into())
}

/// A library that the process had loaded already. It stays loaded while this lives.
pub struct LoadedLibrary(NonNull<c_void>);

impl LoadedLibrary {
    pub fn named(name: &CStr) -> Option<Self> {
        // SAFETY: with `RTLD_NOLOAD`, nothing is loaded and no code runs.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        NonNull::new(handle).map(Self)
    }

    pub fn symbol(&self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is open, and the name is terminated.
        NonNull::new(unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) })
    }
}

impl Drop for LoadedLibrary {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and is not used again.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }
}
