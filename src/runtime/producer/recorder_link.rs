//! The layer's end of the socket to `stagelight record`. See [`stagelight_format::link`].

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;

use prost::Message;
use rustix::net::{RecvFlags, recv};
use stagelight_format::{limits, link};
use stagelight_protos::stagelight::{Delivery, Hello, Welcome};

use super::sdk::EmbeddedSession;
use crate::host;

/// A connection that has not been answered yet.
pub struct Greeting(UnixStream);

impl Greeting {
    pub fn send(path: &Path) -> io::Result<Self> {
        let mut socket = UnixStream::connect(path)?;
        let hello = Hello {
            version: link::VERSION.into(),
            pid: std::process::id(),
            name: host::process_name(),
        };
        socket.write_all(&link::frame(&hello))?;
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
        let link = RecorderLink {
            socket: self.0,
            embedded: None,
            stopping: false,
            triggers: Vec::new(),
        };
        Ok((welcome, link))
    }
}

pub struct RecorderLink {
    socket: UnixStream,
    embedded: Option<EmbeddedSession>,
    stopping: bool,
    /// For the next delivery.
    pub triggers: Vec<String>,
}

impl RecorderLink {
    pub fn start_embedded(&mut self, config: &[u8]) {
        self.embedded = EmbeddedSession::start(config);
    }

    /// Passes on what the embedded service holds, if it may hold anything, and ends its session
    /// once `record` has hung up.
    pub fn exchange(&mut self, has_news: bool) {
        let has_news = (has_news && self.embedded.is_some()) || !self.triggers.is_empty();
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
        // Where we share the program's descriptors, its forks hold the socket open.
        _ = self.socket.shutdown(Shutdown::Both);
    }

    fn deliver(&mut self, complete: bool) -> io::Result<()> {
        let packets = self.embedded.as_mut().map(EmbeddedSession::read);
        let delivery = Delivery {
            packets: packets.unwrap_or_default(),
            complete,
            triggers: std::mem::take(&mut self.triggers),
        };
        self.socket.write_all(&link::frame(&delivery))
    }
}
