//! A connection to a Unix socket.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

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
