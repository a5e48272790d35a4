//! The layer's end of the socket to `stagelight record`, which [`link`] describes.

use std::io::{self, Read};
use std::path::Path;

use prost::Message;
use stagelight_format::facts::Pipeline;
use stagelight_format::{limits, link};
use stagelight_protos::stagelight::{Delivery, Frame, Hello, Welcome};

use super::sdk::EmbeddedSession;
use super::shader_code;
use crate::sys::socket::Socket;
use crate::{host, sys};

/// A connection that has not been answered yet.
pub struct Greeting(Socket);

impl Greeting {
    pub fn send(path: &Path) -> io::Result<Self> {
        let mut socket = Socket::connect(path, limits::PERFETTO_WAIT)?;
        let hello = Hello {
            version: link::VERSION.into(),
            pid: sys::process::id(),
            name: host::process_name(),
        };
        socket.send(&link::frame(&hello))?;
        Ok(Self(socket))
    }

    pub fn await_answer(self) -> io::Result<(Welcome, RecorderLink)> {
        let Self(mut socket) = self;
        let mut length = [0; 4];
        socket.read_exact(&mut length)?;
        let mut message = Vec::new();
        let length = u32::from_le_bytes(length).into();
        socket.by_ref().take(length).read_to_end(&mut message)?;
        let welcome = Welcome::decode(&*message)?;
        let link = RecorderLink {
            socket,
            embedded: None,
            has_hung_up: false,
            triggers: Vec::new(),
            slow_frame: None,
        };
        Ok((welcome, link))
    }
}

pub struct RecorderLink {
    socket: Socket,
    embedded: Option<EmbeddedSession>,
    has_hung_up: bool,
    /// These go to `record` with the next delivery.
    triggers: Vec<String>,
    pub slow_frame: Option<Frame>,
}

impl RecorderLink {
    pub fn start_embedded(&mut self, config: &[u8]) {
        self.embedded = EmbeddedSession::start(config);
        if self.embedded.is_none() {
            tracing::warn!("the embedded service has refused a session");
        }
    }

    /// `record` names files after pipelines, and keeps them for a trace that has lost its start.
    pub fn send_pipeline(&mut self, pipeline: Pipeline) {
        let delivery = Delivery {
            pipeline: Some(pipeline),
            ..Delivery::default()
        };
        if shader_code::fits(&delivery) {
            self.send(&delivery);
        } else {
            shader_code::count_loss();
        }
    }

    pub fn add_trigger(&mut self, name: &str) {
        self.triggers.push(name.into());
    }

    /// Passes on the triggers and what the embedded service holds, and ends its session once
    /// `record` has hung up. `has_committed` says whether the service can hold anything new.
    pub fn exchange(&mut self, has_committed: bool) {
        let has_news = (has_committed && self.embedded.is_some()) || !self.triggers.is_empty();
        let has_failed = has_news && !self.deliver(Delivery::default());
        if self.has_hung_up || (!has_failed && self.socket.is_quiet()) {
            return;
        }
        tracing::debug!("`stagelight record` has hung up");
        self.has_hung_up = true;
        if let Some(session) = &mut self.embedded {
            session.stop();
        }
    }

    /// Passes on the rest, and tells `record` that nothing is missing.
    pub fn complete(mut self) {
        self.deliver(Delivery {
            complete: true,
            ..Delivery::default()
        });
        self.socket.shut_down();
    }

    /// Fills `delivery` with the packets and triggers so far, and returns whether it was sent.
    fn deliver(&mut self, mut delivery: Delivery) -> bool {
        if let Some(session) = &mut self.embedded {
            delivery.packets = session.read();
        }
        delivery.triggers = std::mem::take(&mut self.triggers);
        delivery.slow_frame = self.slow_frame.take();
        self.send(&delivery)
    }

    /// Returns whether it was sent.
    pub fn send(&mut self, delivery: &Delivery) -> bool {
        let sent = self.socket.send(&link::frame(delivery));
        sent.inspect_err(|error| tracing::debug!(%error, "cannot deliver to `stagelight record`"))
            .is_ok()
    }
}
