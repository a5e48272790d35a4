//! The line of figures that `record` keeps at the bottom of a terminal.

mod progress;
mod terminal;

use std::fs::File;
use std::io::Read;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::Arguments;
use super::report::size;
use crate::output::Output;
use progress::Progress;
use terminal::BottomRow;

const PERIOD: Duration = Duration::from_millis(500);

/// The line is gone when this is dropped. It has a thread of its own, because a terminal can block.
pub struct LiveLine {
    progress: Arc<Mutex<Progress>>,
    /// The thread ends on a message.
    stop: mpsc::Sender<()>,
    /// This loses its sender when the line is gone.
    cleared: mpsc::Receiver<()>,
}

impl LiveLine {
    /// Returns `None` unless the line is wanted, and stderr is a terminal that can show it.
    pub fn start(arguments: &Arguments, output: &Output) -> Option<Self> {
        if arguments.no_live_line {
            return None;
        }
        let mut painter = Painter {
            row: BottomRow::new()?,
            progress: Arc::default(),
            // A flight recorder's file is empty until the end.
            trace: File::open(output.partial_path())
                .ok()
                .filter(|_| arguments.flight.keep_last.is_none()),
            unread: arguments.system.then(Vec::new),
        };
        let progress = painter.progress.clone();
        let ((stop, stopped), (clearing, cleared)) = (mpsc::channel(), mpsc::channel());
        let paint = move || {
            while stopped.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                painter.paint();
            }
            drop((painter, clearing));
        };
        std::thread::Builder::new().spawn(paint).ok()?;
        Some(Self {
            progress,
            stop,
            cleared,
        })
    }

    /// Takes the packets that a process has delivered.
    pub fn add(&self, packets: &[u8]) {
        lock(&self.progress).add(packets);
    }
}

impl Drop for LiveLine {
    fn drop(&mut self) {
        _ = self.stop.send(());
        // A terminal that takes nothing, as after Ctrl-S, must not hold up the end of the trace.
        _ = self.cleared.recv_timeout(PERIOD);
    }
}

struct Painter {
    row: BottomRow,
    progress: Arc<Mutex<Progress>>,
    trace: Option<File>,
    /// The packets of `traced` do not pass through us, so they are read from its file. This holds
    /// the part of a packet that it has written so far.
    unread: Option<Vec<u8>>,
}

impl Painter {
    fn paint(&mut self) {
        if let (Some(trace), Some(unread)) = (&self.trace, &mut self.unread) {
            while trace
                .take(1 << 20)
                .read_to_end(unread)
                .is_ok_and(|read| read > 0)
            {
                let used = lock(&self.progress).add(unread);
                unread.drain(..used);
            }
        }
        let bytes = self.trace.as_ref().and_then(|trace| trace.metadata().ok());
        // Unless its config has `write_into_file`, `traced` tells nothing before the end.
        if self.unread.is_some() && bytes.as_ref().is_none_or(|file| file.len() == 0) {
            return;
        }
        let line = lock(&self.progress).line(bytes.map(|file| size(file.len())));
        self.row.show(&format!("stagelight: {line}"));
    }
}

fn lock(progress: &Mutex<Progress>) -> MutexGuard<'_, Progress> {
    progress.lock().unwrap_or_else(PoisonError::into_inner)
}
