//! Tells files apart, and hears of each descriptor that this library opens, uses and closes.

use std::ffi::c_int;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;

pub type Descriptor = c_int;

/// No two open files or sockets have the same one, but all event descriptors do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId {
    device: u64,
    inode: u64,
}

/// Returns `None` if the descriptor is not open.
pub fn file_id(descriptor: Descriptor) -> Option<FileId> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: `status` is writable, and `fstat` accepts any number.
    if unsafe { libc::fstat64(descriptor, status.as_mut_ptr()) } != 0 {
        return None;
    }
    // SAFETY: `fstat` has succeeded, so it has filled the structure.
    let status = unsafe { status.assume_init() };
    Some(FileId {
        device: status.st_dev,
        inode: status.st_ino,
    })
}

/// Opens a socket that is connected to nothing.
pub fn open_idle_socket() -> io::Result<OwnedFd> {
    Ok(UnixDatagram::unbound()?.into())
}

/// Ends a socket's connection. It does nothing to any other kind of file.
pub fn shut_down(descriptor: Descriptor) {
    // SAFETY: `shutdown` takes no pointer, and accepts any number.
    unsafe { libc::shutdown(descriptor, libc::SHUT_RDWR) };
}

/// `wrappers.cc` calls these around the library's own calls, on whichever thread makes them.
#[repr(C)]
pub struct Observer {
    /// This is called with each new socket and event descriptor.
    pub opened: extern "C" fn(Descriptor),
    /// This is called if there can be no new event descriptor, for which the SDK would abort.
    pub exhausted: extern "C" fn(),
    /// This is called before any descriptor is used or closed, and after a wait or a failure.
    pub in_use: extern "C" fn(),
    /// This is called before a descriptor is closed.
    pub closing: extern "C" fn(Descriptor),
}

unsafe extern "C" {
    fn stagelight_observe_descriptors(observer: *const Observer);
}

pub fn observe(observer: &'static Observer) {
    // SAFETY: the function only stores the pointer, atomically, and the observer lives for ever.
    unsafe { stagelight_observe_descriptors(observer) };
}
