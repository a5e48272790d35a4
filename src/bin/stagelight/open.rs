//! `stagelight open`: lets the Perfetto UI, and nobody else, fetch one trace from loopback.

use std::ops::ControlFlow::Break;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use stagelight::analysis::{ReadError, Summary};
use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::convert::until_signal;
use crate::program::{Children, Event};
use crate::traces::Input;
use crate::{say, traces};

/// The only one that the UI's content security policy allows in every version.
const ADDRESS: &str = "127.0.0.1:9001";
const LONGEST_REQUEST: usize = 16 << 10;
const REQUEST_PATIENCE: Duration = Duration::from_secs(10);

/// Show a trace in the Perfetto UI. It stays on this machine
#[derive(clap::Args)]
#[command(after_help = "Example:\n  stagelight open cube.pftrace")]
pub struct Arguments {
    /// A Perfetto trace, or an AMD .atp file
    file: PathBuf,
    #[command(flatten)]
    ui: Ui,
}

#[derive(clap::Args)]
pub struct Ui {
    /// Where the Perfetto UI is
    #[arg(long = "ui", env = "STAGELIGHT_UI", value_name = "URL", default_value = "https://ui.perfetto.dev", value_parser = parse_url)]
    url: String,
}

fn parse_url(text: &str) -> Result<String, &'static str> {
    let is_web = ["http://", "https://"]
        .iter()
        .any(|scheme| text.starts_with(scheme));
    match is_web && text.bytes().all(|byte| byte.is_ascii_graphic()) && !text.contains('#') {
        true => Ok(text.to_owned()),
        false => Err("expected an address such as http://localhost:10000"),
    }
}

pub async fn open(arguments: Arguments) -> Result<u8> {
    show(&arguments.file, &arguments.ui, &mut Children::new()?).await
}

/// Returns once the UI has the trace, or on a signal.
pub async fn show(file: &Path, ui: &Ui, children: &mut Children) -> Result<u8> {
    let input = file.is_file().then(|| Input::open(file)).transpose()?;
    let mut converted = None;
    if let Some(input) = input.filter(Input::is_atp) {
        let temporary = NamedTempFile::new().context("cannot create a temporary file")?;
        let (path, trace) = (file.to_owned(), converted.insert(temporary).reopen()?);
        if let Break(code) = until_signal(children, move || input.convert(&path, trace)).await? {
            return Ok(code);
        }
    }
    let served = converted.as_ref().map_or(file, NamedTempFile::path);
    check_is_trace(served).with_context(|| file.display().to_string())?;
    let listener = TcpListener::bind(ADDRESS).await;
    let listener = listener.with_context(|| {
        format!("cannot listen on {ADDRESS}; is another `open` or a trace processor running?")
    })?;

    let plain = |c: char| {
        if c.is_ascii_alphanumeric() || "._-".contains(c) {
            c
        } else {
            '_'
        }
    };
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let offer = Offer {
        file: served.into(),
        path: format!("/{}", name.chars().map(plain).collect::<String>()),
        origin: ui
            .url
            .splitn(4, ['/', '?'])
            .take(3)
            .collect::<Vec<_>>()
            .join("/")
            .to_lowercase(),
    };
    let slash = if ui.url.len() == offer.origin.len() {
        "/"
    } else {
        ""
    };
    let url = format!(
        "{}{slash}#!/?url=http://{ADDRESS}{}&referrer=stagelight",
        ui.url, offer.path
    );
    say(match launch_browser(&url, children) {
        true => "opening a browser; if none appears, open this address:",
        false => {
            "open this address in a browser on this machine (or forward port 9001), or press Ctrl-C:"
        }
    });
    traces::print(&format!("{url}\n"))?;

    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Ok((stream, _)) = listener.accept() => { connections.spawn(offer.clone().answer(stream)); }
            Some(sent) = connections.join_next() => if matches!(sent, Ok(Ok(true))) {
                return Ok(0);
            },
            event = children.event() => if let Event::Signal(signal) = event {
                return Ok(128 + signal.as_raw() as u8);
            },
        }
    }
}

fn check_is_trace(file: &Path) -> Result<()> {
    ensure!(
        std::fs::metadata(file)?.is_file(),
        "it is not a regular file"
    );
    let head = std::io::Read::take(std::fs::File::open(file)?, 4 << 20);
    match Summary::read(head) {
        Err(error @ (ReadError::NotATrace(_) | ReadError::Io(_))) => bail!(error),
        _ => Ok(()),
    }
}

fn launch_browser(url: &str, children: &mut Children) -> bool {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    // Without a display, xdg-open would start a text browser, which cannot run the UI.
    let desktop = set("DISPLAY")
        .or(set("WAYLAND_DISPLAY"))
        .map(|_| "xdg-open".into());
    set("BROWSER").into_iter().chain(desktop).any(|browser| {
        let mut command = Command::new(browser);
        command
            .arg(url)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        children.start(&mut command).is_ok()
    })
}

#[derive(Clone)]
struct Offer {
    file: PathBuf,
    path: String,
    origin: String,
}

impl Offer {
    /// Returns whether the trace was sent.
    async fn answer(self, mut stream: TcpStream) -> Result<bool> {
        let status =
            tokio::time::timeout(REQUEST_PATIENCE, self.read_request(&mut stream)).await??;
        let mut head =
            format!("HTTP/1.1 {status}\r\nConnection: close\r\nCache-Control: no-store\r\n");
        if status.starts_with('2') {
            head += &format!("Access-Control-Allow-Origin: {}\r\n", self.origin);
            head += "Access-Control-Allow-Private-Network: true\r\n";
        }
        let file = match status {
            "200 OK" => Some(tokio::fs::File::open(&self.file).await?),
            _ => None,
        };
        let length = match &file {
            Some(file) => file.metadata().await?.len(),
            None => 0,
        };
        stream
            .write_all(format!("{head}Content-Length: {length}\r\n\r\n").as_bytes())
            .await?;
        let Some(file) = file else {
            return Ok(false);
        };
        tokio::io::copy_buf(
            &mut tokio::io::BufReader::with_capacity(1 << 20, file.take(length)),
            &mut stream,
        )
        .await?;
        stream.shutdown().await?;
        Ok(true)
    }

    /// Returns the status to answer with.
    async fn read_request(&self, stream: &mut TcpStream) -> Result<&'static str> {
        let mut bytes = Vec::new();
        loop {
            ensure!(
                bytes.len() < LONGEST_REQUEST && stream.read_buf(&mut bytes).await? > 0,
                "no request"
            );
            let mut headers = [httparse::EMPTY_HEADER; 64];
            let mut request = httparse::Request::new(&mut headers);
            if request.parse(&bytes)?.is_partial() {
                continue;
            }
            let has = |name: &str, value: &str| {
                request
                    .headers
                    .iter()
                    .any(|it| it.name.eq_ignore_ascii_case(name) && it.value == value.as_bytes())
            };
            return Ok(match request.method {
                _ if !has("host", ADDRESS) || !has("origin", &self.origin) => "403 Forbidden",
                _ if request.path != Some(&self.path) => "404 Not Found",
                Some("GET") => "200 OK",
                Some("OPTIONS") => "204 No Content",
                _ => "405 Method Not Allowed",
            });
        }
    }
}
