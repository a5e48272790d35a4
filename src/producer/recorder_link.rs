//! The layer's end of the socket to `stagelight record`. See [`crate::link`].

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering};

use prost::Message;
use rustix::net::{RecvFlags, SendFlags, recv, send};

use super::sdk::EmbeddedSession;
use crate::protos::stagelight::{Delivery, Hello, Welcome};
use crate::{host, limits, link};

/// For the child of a fork, which must not keep `record` waiting.
static SOCKET: AtomicI32 = AtomicI32::new(-1);

pub fn close_after_fork() {
    let socket = SOCKET.swap(-1, Ordering::Relaxed);
    if socket >= 0 {
        // SAFETY: the descriptor's owner is on a thread that does not exist in this process.
        unsafe { libc::close(socket) };
    }
}

/// A connection that has not been answered yet.
pub struct Greeting(UnixStream);

impl Greeting {
    pub fn send(path: &Path) -> io::Result<Self> {
        let socket = UnixStream::connect(path)?;
        let hello = Hello {
            version: link::VERSION.into(),
            pid: std::process::id(),
            name: host::process_name(),
        };
        // This runs on the program's thread, where SIGPIPE is not blocked.
        send(&socket, &link::frame(&hello), SendFlags::NOSIGNAL)?;
        Ok(Self(socket))
    }

    pub fn answer(mut self) -> io::Result<(Welcome, RecorderLink)> {
        self.0.set_read_timeout(Some(limits::PERFETTO_WAIT))?;
        let mut length = [0; 4];
        self.0.read_exact(&mut length)?;
        let mut message = Vec::new();
        let length = u32::from_le_bytes(length).into();
        (&self.0).take(length).read_to_end(&mut message)?;
        let welcome = Welcome::decode(&*message)?;
        SOCKET.store(self.0.as_raw_fd(), Ordering::Relaxed);
        let link = RecorderLink {
            socket: self.0,
            embedded: None,
            stopping: false,
        };
        Ok((welcome, link))
    }
}

pub struct RecorderLink {
    socket: UnixStream,
    embedded: Option<EmbeddedSession>,
    stopping: bool,
}

impl RecorderLink {
    pub fn start_embedded(&mut self, config: &[u8]) {
        self.embedded = EmbeddedSession::start(config);
    }

    /// Passes on what the embedded service holds, if it may hold anything, and ends its session
    /// once `record` has hung up.
    pub fn exchange(&mut self, has_news: bool) {
        let delivered = !has_news || self.deliver(false).is_ok();
        let peeked = recv(
            &self.socket,
            &mut [0],
            RecvFlags::DONTWAIT | RecvFlags::PEEK,
        );
        let listening = peeked == Err(rustix::io::Errno::WOULDBLOCK);
        let hung_up = !(delivered && listening);
        if hung_up
            && !std::mem::replace(&mut self.stopping, true)
            && let Some(session) = &mut self.embedded
        {
            session.stop();
        }
    }

    pub fn complete(mut self) {
        _ = self.deliver(true);
    }

    fn deliver(&mut self, complete: bool) -> io::Result<()> {
        let packets = self.embedded.as_mut().map(EmbeddedSession::read);
        let delivery = Delivery {
            packets: packets.unwrap_or_default(),
            complete,
        };
        self.socket.write_all(&link::frame(&delivery))
    }
}

impl Drop for RecorderLink {
    fn drop(&mut self) {
        SOCKET.store(-1, Ordering::Relaxed);
    }
}
