//! `stagelight open`: lets the Perfetto UI, and nobody else, fetch one trace from loopback.

mod offer;

use std::ops::ControlFlow::Break;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use stagelight_analysis::{Frame, FrameTrack, ReadError, Summary, Trace};
use tempfile::NamedTempFile;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::program::{Children, Event, killed_by};
use crate::traces::Input;
use crate::{say, stdout};
use offer::{ADDRESS, Offer};

/// Show a trace in the Perfetto UI. It stays on this machine
#[derive(clap::Args)]
#[command(after_help = "Example:\n  stagelight open cube.pftrace")]
pub struct Arguments {
    /// A Perfetto trace, or an AMD .atp file
    file: PathBuf,
    /// Zoom to the frame with this number, as `report` gives it
    #[arg(long, value_name = "N")]
    frame: Option<u64>,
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
    if is_web && text.bytes().all(|byte| byte.is_ascii_graphic()) && !text.contains('#') {
        Ok(text.to_owned())
    } else {
        Err("expected an address such as http://localhost:10000")
    }
}

pub async fn open(arguments: Arguments) -> Result<u8> {
    show(
        &arguments.file,
        &arguments.ui,
        arguments.frame,
        &mut Children::new()?,
    )
    .await
}

/// Returns once the UI has the trace, or on a signal.
pub async fn show(file: &Path, ui: &Ui, frame: Option<u64>, children: &mut Children) -> Result<u8> {
    let input = file.is_file().then(|| Input::open(file)).transpose()?;
    let mut converted = None;
    if let Some(input) = input.filter(Input::is_atp) {
        let temporary = NamedTempFile::new().context("cannot create a temporary file")?;
        let (path, trace) = (file.to_owned(), converted.insert(temporary).reopen()?);
        let convert = move || input.convert(&path, trace);
        if let Break(code) = children.until_signal(convert).await? {
            return Ok(code);
        }
    }
    let served = converted.as_ref().map_or(file, NamedTempFile::path);
    check_is_trace(served).with_context(|| file.display().to_string())?;
    let view = frame.map(|number| view_of(served, number)).transpose();
    let view = view
        .with_context(|| file.display().to_string())?
        .unwrap_or_default();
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
        "{}{slash}#!/?url=http://{ADDRESS}{}{view}&referrer=stagelight",
        ui.url, offer.path
    );
    say(if launch_browser(&url, children) {
        "opening a browser; if none appears, open this address:"
    } else {
        "open this address in a browser on this machine (or forward port 9001), or press Ctrl-C:"
    });
    stdout::print(&format!("{url}\n"))?;

    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Ok((stream, _)) = listener.accept() => { connections.spawn(offer.clone().answer(stream)); }
            Some(sent) = connections.join_next() => if matches!(sent, Ok(Ok(true))) {
                return Ok(0);
            },
            event = children.event() => if let Event::Signal(signal) = event {
                return Ok(killed_by(signal));
            },
        }
    }
}

/// Returns the part of the UI's address that shows a frame with a margin. Where several processes
/// have a frame of that number, the longest is meant.
fn view_of(file: &Path, number: u64) -> Result<String> {
    let trace = Trace::open(file)?;
    let frames = || trace.frame_tracks().iter().flat_map(FrameTrack::frames);
    let numbered = frames().filter(|frame| frame.number() == number);
    let Some(frame) = numbered.max_by_key(|frame| frame.duration()) else {
        let numbers = || frames().map(Frame::number);
        let (first, last) = numbers()
            .min()
            .zip(numbers().max())
            .context("it has no frames")?;
        bail!("it has no frame {number}: its frames go from {first} to {last}");
    };
    // The UI ignores a view that reaches beyond the trace, and selecting the frame would undo it.
    let margin = frame.duration() / 4;
    let from = frame
        .start()
        .saturating_sub(margin)
        .max(frames().map(Frame::start).min().unwrap_or(0));
    let to = (frame.end() + margin).min(frames().map(Frame::end).max().unwrap_or(0));
    Ok(format!("&visStart={from}&visEnd={to}"))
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
