//! Unix sockets: a connection, and a name that only one process can hold.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::descriptors::{self, Descriptor, FileId};

pub struct Socket(UnixStream);

impl Socket {
    /// Connects to `path`. A read gives up after `read_timeout`.
    pub fn connect(path: &Path, read_timeout: Duration) -> io::Result<Self> {
        let stream = UnixStream::connect(path)?;
        stream.set_read_timeout(Some(read_timeout))?;
        Ok(Self(stream))
    }

    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    /// Whether the other end is still open, and has sent nothing that is unread. It does not wait.
    pub fn is_quiet(&self) -> bool {
        let mut byte = 0u8;
        let flags = libc::MSG_DONTWAIT | libc::MSG_PEEK;
        // SAFETY: `byte` is writable, and is the one byte that is asked for.
        let received = unsafe { libc::recv(self.0.as_raw_fd(), (&raw mut byte).cast(), 1, flags) };
        received < 0 && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock
    }

    /// Whether the process at the other end has no id in our PID namespace.
    pub fn peer_is_outside_namespace(&self) -> bool {
        let mut peer = libc::ucred {
            pid: -1,
            uid: 0,
            gid: 0,
        };
        let mut length = size_of_val(&peer) as libc::socklen_t;
        let (level, option) = (libc::SOL_SOCKET, libc::SO_PEERCRED);
        let value = (&raw mut peer).cast();
        // SAFETY: `peer` is writable, and has the type and the length of this option.
        unsafe { libc::getsockopt(self.0.as_raw_fd(), level, option, value, &mut length) };
        peer.pid == 0
    }

    /// Ends the connection, even if a fork of the program holds a copy of the descriptor.
    pub fn shut_down(self) {
        _ = self.0.shutdown(Shutdown::Both);
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

/// Competes for a name in the abstract namespace, which is held until this is dropped.
pub struct NameClaim {
    name: String,
    /// This is `None` only while it is dropped.
    socket: Option<OwnedFd>,
    identity: Option<FileId>,
    is_held: bool,
}

/// This has the descriptor and the identity of each claim.
static CLAIMS: Mutex<Vec<(Descriptor, Option<FileId>)>> = Mutex::new(Vec::new());

fn claims() -> MutexGuard<'static, Vec<(Descriptor, Option<FileId>)>> {
    CLAIMS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl NameClaim {
    /// The child of a fork calls this, because its copies would hold the names after its parent's end.
    pub fn close_inherited() {
        for &(descriptor, identity) in CLAIMS.try_lock().iter().flat_map(|claims| claims.iter()) {
            if descriptors::file_id(descriptor) == identity {
                // SAFETY: the descriptor is a claim's, and the thread that owns the claim is not in the child.
                unsafe { libc::close(descriptor) };
            }
        }
    }

    pub fn new(name: String) -> io::Result<Self> {
        let socket = descriptors::open_idle_socket()?;
        let identity = descriptors::file_id(socket.as_raw_fd());
        claims().push((socket.as_raw_fd(), identity));
        Ok(Self {
            name,
            identity,
            socket: Some(socket),
            is_held: false,
        })
    }

    pub fn descriptor(&self) -> Descriptor {
        self.socket.as_ref().map_or(-1, AsRawFd::as_raw_fd)
    }

    /// The program may have closed the descriptor, and have a socket of its own under the number.
    fn is_ours(&self) -> bool {
        descriptors::file_id(self.descriptor()) == self.identity
    }

    /// Returns false while another socket has the name. Where names are forbidden, all hold it.
    pub fn try_to_hold(&mut self) -> bool {
        if !self.is_held && self.is_ours() {
            // SAFETY: the structure holds only integers, for which zeros are valid.
            let mut address: libc::sockaddr_un = unsafe { std::mem::zeroed() };
            address.sun_family = libc::AF_UNIX as libc::sa_family_t;
            // An abstract name follows a zero, and the zeros after it are part of it.
            for (slot, byte) in address.sun_path[1..].iter_mut().zip(self.name.bytes()) {
                *slot = byte as libc::c_char;
            }
            let length = size_of_val(&address) as libc::socklen_t;
            // SAFETY: the address is readable, and has that length.
            let result =
                unsafe { libc::bind(self.descriptor(), (&raw const address).cast(), length) };
            self.is_held =
                result == 0 || io::Error::last_os_error().kind() != io::ErrorKind::AddrInUse;
        }
        self.is_held
    }
}

impl Drop for NameClaim {
    fn drop(&mut self) {
        claims().retain(|&claim| claim != (self.descriptor(), self.identity));
        if !self.is_ours() {
            _ = self.socket.take().map(IntoRawFd::into_raw_fd);
        }
    }
}
