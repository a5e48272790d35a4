//! Greets `traced`, and fires a Perfetto trigger at it.
//!
//! The SDK cannot tell when a trigger has arrived, and we exit right after one. So this speaks
//! the three requests of the producer socket's stable protocol itself.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use prost::Message;
use rustix::fs::Access;
use stagelight_format::link;
use stagelight_protos::producer_port::{Bind, Bound, Call, Frame, Introduction, Triggers};

const PATIENCE: Duration = Duration::from_secs(3);
const LONGEST_ANSWER: u64 = 128 << 10;

pub struct Traced {
    socket: UnixStream,
    requests: u64,
}

impl Traced {
    /// Returns the socket that the layer would use.
    pub fn socket_name() -> OsString {
        std::env::var_os("PERFETTO_PRODUCER_SOCK_NAME").unwrap_or_else(|| match rustix::fs::access(
            "/run/perfetto/",
            Access::EXEC_OK,
        ) {
            Ok(()) => "/run/perfetto/traced-producer.sock".into(),
            Err(_) => "/tmp/perfetto-producer".into(),
        })
    }

    pub fn connect() -> Result<Self> {
        let name = Self::socket_name();
        let connect = || {
            let socket = UnixStream::connect_addr(&match name.as_encoded_bytes() {
                [b'@', rest @ ..] => SocketAddr::from_abstract_name(rest)?,
                _ => SocketAddr::from_pathname(&name)?,
            })?;
            socket.set_read_timeout(Some(PATIENCE))?;
            io::Result::Ok(socket)
        };
        let socket = connect()
            .with_context(|| format!("no traced is at the Unix socket {}", name.display()))?;
        Ok(Self {
            socket,
            requests: 0,
        })
    }

    /// A `traced` that is shutting down may still accept a connection, but no longer answers.
    pub fn answers() -> bool {
        Self::connect().is_ok_and(|mut traced| traced.introduce().is_ok())
    }

    /// Returns once `traced` has acted on the trigger.
    pub fn fire(mut self, trigger: &str) -> Result<()> {
        tracing::debug!(trigger, "firing a trigger");
        let port = self.introduce()?;
        let names = vec![trigger.into()];
        self.call(&port, "ActivateTriggers", Triggers { names })
    }

    /// Becomes a producer, of no data.
    pub fn introduce(&mut self) -> Result<Bound> {
        let service = Some("ProducerPort".into());
        let answer = self.ask(Frame {
            bind: Some(Bind { service }),
            ..Frame::default()
        })?;
        let port = answer.bound.unwrap_or_default();
        let producer_name = Some("stagelight".into());
        self.call(
            &port,
            "InitializeConnection",
            Introduction { producer_name },
        )?;
        Ok(port)
    }

    fn call(&mut self, port: &Bound, name: &str, arguments: impl Message) -> Result<()> {
        let method = port.methods.iter().find(|method| method.name() == name);
        let call = Call {
            service_id: port.service_id,
            method_id: method.context("the socket is not for producers")?.id,
            arguments: Some(arguments.encode_to_vec()),
        };
        let answer = self.ask(Frame {
            call: Some(call),
            ..Frame::default()
        })?;
        let accepted = answer.reply.is_some_and(|reply| reply.success());
        ensure!(accepted, "traced refused {name}");
        Ok(())
    }

    fn ask(&mut self, mut request: Frame) -> Result<Frame> {
        self.requests += 1;
        request.request_id = Some(self.requests);
        let mut exchange = || {
            self.socket.write_all(&link::frame(&request))?;
            let (mut length, mut answer) = ([0; 4], Vec::new());
            self.socket.read_exact(&mut length)?;
            let length = LONGEST_ANSWER.min(u32::from_le_bytes(length).into());
            (&self.socket).take(length).read_to_end(&mut answer)?;
            anyhow::Ok(Frame::decode(&answer[..])?)
        };
        exchange().context("traced did not answer")
    }
}
