//! Our end of the link to each traced process. See [`stagelight_format::link`].

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use prost::Message;
use stagelight_format::link;
use stagelight_protos::facts::Recording;
use stagelight_protos::facts::about::Note;
use stagelight_protos::stagelight::{Delivery, Hello, Welcome};
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, watch};

use super::live::LiveLine;
use super::stacks::{self, Samples};
use super::store::Store;
use super::unrecorded;

/// How long a process may stay silent once it has been told to stop.
const STOP_PATIENCE: Duration = Duration::from_secs(5);

/// A process that loaded the layer.
#[derive(Default)]
pub struct Process {
    pub hello: Option<Hello>,
    /// Whether it said that it had delivered everything.
    pub complete: bool,
    /// It has this id in our PID namespace.
    pid: Option<u32>,
    connected: bool,
}

impl Process {
    pub fn who(&self) -> Option<String> {
        let hello = self.hello.as_ref()?;
        Some(format!(
            "{} (pid {})",
            hello.name,
            self.pid.unwrap_or(hello.pid)
        ))
    }
}

enum News {
    Hello(Hello),
    Delivery(Box<Delivery>),
    Gone,
}

pub struct Gatherer<'a> {
    directory: TempDir,
    /// This descriptor is given up to read the directory, in case the processes have all others.
    spare: Option<File>,
    listener: UnixListener,
    config: Option<Vec<u8>>,
    notes: &'a [Note],
    processes: Vec<Process>,
    /// Each piece of news comes with the index of its process.
    news: mpsc::Receiver<(usize, News)>,
    reporter: mpsc::Sender<(usize, News)>,
    stop: watch::Sender<bool>,
    pub samples: Samples,
    pub live: Option<LiveLine>,
    store: Store<'a>,
    failure: Option<io::Error>,
}

impl<'a> Gatherer<'a> {
    /// `config` is for each process's embedded service, if they are to run one.
    pub fn listen(
        mut store: Store<'a>,
        config: Option<Vec<u8>>,
        notes: &'a [Note],
    ) -> Result<Self> {
        let bind = |parent: PathBuf| {
            let mut builder = tempfile::Builder::new();
            let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            let directory = builder
                .prefix("stagelight-")
                .permissions(private)
                .tempdir_in(parent)?;
            io::Result::Ok((
                UnixListener::bind(directory.path().join("link"))?,
                directory,
            ))
        };
        // A socket's path must be short, which TMPDIR may not be, and Steam's container shares
        // /tmp but not a TMPDIR under /run/user.
        let bound = bind("/tmp".into()).or_else(|_| bind(std::env::temp_dir()));
        let (listener, directory) =
            bound.context("cannot create a socket in the temporary directory")?;
        store.find_unrecorded_in(directory.path());
        let spare = File::open(directory.path()).ok();
        let (reporter, news) = mpsc::channel(8);
        Ok(Self {
            directory,
            spare,
            listener,
            config,
            notes,
            processes: Vec::new(),
            news,
            reporter,
            stop: watch::Sender::new(false),
            samples: Samples::default(),
            live: None,
            store,
            failure: None,
        })
    }

    pub fn socket(&self) -> PathBuf {
        self.directory.path().join("link")
    }

    pub fn has_met_a_process(&self) -> bool {
        !self.processes.is_empty()
    }

    /// A short-lived process may have come and gone before we have accepted its connection.
    pub fn any_connected(&mut self) -> bool {
        while let Ok(socket) = rustix::net::accept(&self.listener) {
            let socket = std::os::unix::net::UnixStream::from(socket);
            if let Ok(stream) = socket
                .set_nonblocking(true)
                .and_then(|()| UnixStream::from_std(socket))
            {
                self.admit(stream);
            }
        }
        self.processes.iter().any(|process| process.connected)
    }

    /// Deals with one thing that a process does. Returns false if the trace cannot be written.
    pub async fn step(&mut self) -> bool {
        tokio::select! {
            Ok((stream, _)) = self.listener.accept() => self.admit(stream),
            Some((index, news)) = self.news.recv() => self.take(index, news),
            Some(packets) = self.samples.next() => self.add_samples(packets),
            () = self.store.save_when_due() => {}
        }
        self.failure.is_none()
    }

    fn take(&mut self, index: usize, news: News) {
        let process = &mut self.processes[index];
        match news {
            News::Hello(hello) => {
                tracing::info!(index, ?hello, "a process has loaded the layer");
                process.hello = Some(hello);
            }
            News::Gone => {
                tracing::info!(index, process.complete, "a process has left");
                process.connected = false;
                if let Some(who) = process.who() {
                    self.store.note_gone(index as u32, &who, process.complete);
                }
            }
            News::Delivery(delivery) if self.failure.is_none() => {
                process.complete = delivery.complete;
                if let Some(live) = &self.live {
                    live.add(&delivery.packets);
                }
                self.failure = self.store.add(index as u32, *delivery).err();
            }
            News::Delivery(_) => {}
        }
    }

    fn add_samples(&mut self, packets: Vec<u8>) {
        if self.failure.is_none() {
            let delivery = Delivery {
                packets,
                ..Delivery::default()
            };
            self.failure = self.store.add(stacks::PROCESS, delivery).err();
        }
    }

    fn admit(&mut self, stream: UnixStream) {
        let index = self.processes.len();
        let pid = stream.peer_cred().ok().and_then(|peer| peer.pid());
        let pid = pid
            .and_then(|pid| pid.try_into().ok())
            .filter(|&pid| pid != 0);
        self.processes.push(Process {
            pid,
            connected: true,
            ..Process::default()
        });
        let welcome = Welcome {
            index: index as u32,
            config: self.config.clone(),
            pid,
            dumps_shaders: self.store.dumps_shaders(),
            notes: self.notes.into(),
        };
        let (news, stop) = (self.reporter.clone(), self.stop.subscribe());
        tokio::spawn(async move {
            let outcome = converse(stream, welcome, &news, stop).await;
            tracing::debug!(index, ?outcome, "the link to a process has closed");
            _ = news.send((index, News::Gone)).await;
        });
    }

    /// Ends every process's session, and gathers what they still have.
    pub async fn stop(&mut self) -> Result<()> {
        self.stop.send_replace(true);
        // Newcomers are not admitted from here on: a steady stream of them would never let us end.
        let mut connected = self.any_connected();
        while connected
            && let Ok(Some((index, news))) =
                tokio::time::timeout(STOP_PATIENCE, self.news.recv()).await
        {
            self.take(index, news);
            connected = self.processes.iter().any(|process| process.connected);
        }
        self.outcome()
    }

    /// Gathers the samples that are still being unwound. Sampling must have been stopped.
    pub async fn take_last_samples(&mut self) -> Result<()> {
        while let Some(packets) = self.samples.next().await {
            self.add_samples(packets);
        }
        self.outcome()
    }

    fn outcome(&self) -> Result<()> {
        self.failure.as_ref().map_or(Ok(()), |error| {
            Err(anyhow!("cannot write the trace: {error}"))
        })
    }

    /// Returns the processes that went away without their last data, and those that could not be
    /// recorded at all.
    pub fn casualties(&mut self) -> Recording {
        self.spare = None;
        let (pids, unrecorded): (Vec<_>, Vec<_>) =
            unrecorded::read(self.directory.path()).into_iter().unzip();
        // Under traced, a process may outlast the session without being told to stop.
        let was_due = |process: &&Process| self.config.is_some() || !process.connected;
        let is_unrecorded = |process: &Process| {
            let hello = process.hello.as_ref();
            hello.is_some_and(|hello| pids.contains(&hello.pid.to_string()))
        };
        let processes = self.processes.iter().filter(was_due);
        let abrupt = processes.filter(|process| !process.complete && !is_unrecorded(process));
        Recording {
            ended_abruptly: abrupt.filter_map(Process::who).collect(),
            unrecorded,
            ..Recording::default()
        }
    }

    /// `cause` says why the recording has ended.
    pub fn finish(self, cause: &str) -> (Vec<Process>, io::Result<()>) {
        (self.processes, self.store.finish(cause))
    }
}

async fn converse(
    mut stream: UnixStream,
    welcome: Welcome,
    news: &mpsc::Sender<(usize, News)>,
    mut stop: watch::Receiver<bool>,
) -> Result<()> {
    let index = welcome.index as usize;
    let (mut reader, mut writer) = stream.split();
    news.send((index, News::Hello(receive(&mut reader).await?)))
        .await?;
    writer.write_all(&link::frame(&welcome)).await?;
    let hang_up = async {
        _ = stop.wait_for(|&stop| stop).await.map(drop);
        _ = writer.shutdown().await;
        std::future::pending().await
    };
    let listen = async {
        loop {
            news.send((index, News::Delivery(Box::new(receive(&mut reader).await?))))
                .await?;
        }
    };
    tokio::select! {
        ended = listen => ended,
        never = hang_up => never,
    }
}

async fn receive<M: Message + Default>(reader: &mut (impl AsyncRead + Unpin)) -> Result<M> {
    let length = reader.read_u32_le().await? as usize;
    anyhow::ensure!(length <= link::LONGEST_MESSAGE, "message too long");
    let mut bytes = vec![0; length];
    reader.read_exact(&mut bytes).await?;
    Ok(M::decode(&bytes[..])?)
}
