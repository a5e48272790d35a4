//! Writes a session as a Perfetto trace.

mod agents;
mod lanes;
mod markers;
mod stages;

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use stagelight_format::encode::{Omissions, Slice, SliceBegin, ThreadTrack, TraceFile, Track};
use stagelight_protos::LATEST_TIME;

use super::notes::{self, Notes};
use super::session::{Api, Call, Marker, Session, Thread, Times};
use lanes::Span;
use markers::Pair;
use stages::Queues;

/// The file names no process.
const PID: u32 = 1;

enum Subject<'a> {
    /// The call comes with its position among the thread's calls.
    Call(Api, usize, &'a Call),
    Marker(Pair<'a>),
}

struct Export<'a, W: Write> {
    file: TraceFile<W>,
    queues: Queues,
    notes: Notes<'a>,
    /// This reaches from the session's first time to its last.
    extent: Times,
}

impl Session {
    pub fn write_trace(&self, output: impl Write) -> io::Result<()> {
        let keys = self.distinct_header_keys();
        let mut export = Export {
            file: TraceFile::new(output, PID, self.program()),
            queues: Queues::new(self),
            notes: Notes::default(),
            extent: self.extent(),
        };
        for (key, (_, value)) in keys.iter().zip(&self.header) {
            export.notes.text(key, value);
        }
        export.header(self)?;
        export.packets(self)?;
        // Perfetto's thread ids are positive and have 32 bits, which a `pthread_t` does not.
        let mut spare_ids = (PID + 1..).filter(|&id| !self.threads.contains_key(&id.into()));
        for (&id, thread) in &self.threads {
            let track = match i32::try_from(id) {
                Ok(1..) => ThreadTrack {
                    id: id as u32,
                    name: "",
                    original_id: None,
                },
                _ => ThreadTrack {
                    id: spare_ids.next().unwrap_or(PID),
                    name: &format!("Thread {id}"),
                    original_id: Some(id),
                },
            };
            export.thread(track, thread)?;
        }
        let omissions = Omissions {
            untimed_stages: export.queues.untimed,
            unusable_lines: self.left_out,
            is_cut_off: self.cut_off,
        };
        export.file.finish(export.extent.end, omissions)
    }

    fn program(&self) -> &str {
        let path = self.header_value("Application").unwrap_or_default();
        let name = path.trim_matches('"').rsplit(['/', '\\']).next();
        let name = name.filter(|name| !name.is_empty());
        name.or(self.header_value("DisplayName"))
            .unwrap_or("program")
    }

    /// Perfetto shows only the last of a slice's arguments that share a name.
    fn distinct_header_keys(&self) -> Vec<String> {
        let mut uses = FxHashMap::<&str, u64>::default();
        let keys = self.header.iter().map(|(key, _)| {
            match *uses.entry(key).and_modify(|uses| *uses += 1).or_insert(1) {
                1 => key.clone(),
                nth => format!("{key} ={nth}"),
            }
        });
        keys.collect()
    }

    fn extent(&self) -> Times {
        let calls = || Api::ALL.into_iter().flat_map(|api| self.calls(api));
        let on_devices = (calls().filter_map(|call| Some(call.work.as_ref()?.times)))
            .chain(
                self.packets
                    .iter()
                    .filter_map(|packet| Some(packet.dispatch.as_ref()?.times)),
            )
            .filter(|times| times.are_usable());
        let markers = self.threads.values().flat_map(|thread| &thread.markers);
        let (start, end) = (calls().map(|call| call.times).chain(on_devices))
            .flat_map(|times| [times.start, times.end])
            .chain(markers.map(Marker::time))
            .fold((LATEST_TIME, 0), |(first, last), time| {
                (first.min(time), last.max(time))
            });
        let start = start.min(end);
        Times { start, end }
    }
}

impl<'a, W: Write> Export<'a, W> {
    /// Writes the header as the trace's attributes, and as a slice for the readers that skip those.
    fn header(&mut self, session: &Session) -> io::Result<()> {
        self.file.attributes(self.extent.start, &self.notes.0)?;
        let time = self.extent.start;
        let keys: Vec<&str> = session.header.iter().map(|(key, _)| key.as_str()).collect();
        let written = self.file.slice(Slice {
            track: Track::Named("Header"),
            begin: SliceBegin {
                time,
                name: "Header",
                category: notes::HEADER_CATEGORY,
                arguments: &self.notes.0,
                submitted: &[],
                awaited: &[],
            },
            end: time,
            header_keys: &keys,
        });
        self.notes.0.clear();
        written
    }

    /// Writes the notes on something that has no time, at the start of the trace.
    fn timeless(&mut self, track: Track, category: &'static str, name: &str) -> io::Result<()> {
        let (start, end) = (self.extent.start, self.extent.start);
        self.slice(track, category, name, Times { start, end }, None)
    }

    /// Writes a slice with the notes as its arguments, and clears them.
    fn slice(
        &mut self,
        track: Track,
        category: &'static str,
        name: &str,
        times: Times,
        submitted: Option<u64>,
    ) -> io::Result<()> {
        let written = self.file.slice(Slice {
            track,
            begin: SliceBegin {
                time: times.start,
                name,
                category,
                arguments: &self.notes.0,
                submitted: submitted.as_slice(),
                awaited: &[],
            },
            end: times.end,
            header_keys: &[],
        });
        self.notes.0.clear();
        written
    }

    fn thread(&mut self, thread_track: ThreadTrack, thread: &'a Thread) -> io::Result<()> {
        let span = |times, subject| Span {
            times,
            is_call: matches!(subject, Subject::Call(..)),
            lane: 0,
            subject,
        };
        let markers = markers::pair(&thread.markers, self.extent.end).into_iter();
        let mut spans: Vec<_> = markers
            .map(|(times, marker)| span(times, Subject::Marker(marker)))
            .collect();
        for api in Api::ALL {
            let calls = thread.calls(api).iter().enumerate();
            spans.extend(
                calls.map(|(index, call)| span(call.times, Subject::Call(api, index, call))),
            );
        }
        lanes::arrange(&mut spans);

        for span in spans {
            let track = Track::Thread {
                thread: thread_track,
                row: span.lane,
            };
            match span.subject {
                Subject::Call(api, index, call) => self.call(track, api, index, call)?,
                Subject::Marker(pair) => self.marker(track, span.times, pair)?,
            }
        }
        Ok(())
    }

    fn call(&mut self, track: Track, api: Api, index: usize, call: &'a Call) -> io::Result<()> {
        let stage = match &call.work {
            Some(work) => self.work(call, work)?,
            None => None,
        };
        self.notes.call(call);
        self.notes.number("index", index as u64);
        self.notes.any_number("submission_id", stage);
        self.slice(track, notes::category(api), &call.name, call.times, stage)
    }

    fn marker(&mut self, track: Track, times: Times, pair: Pair<'a>) -> io::Result<()> {
        let (index, first) = pair.begin.unzip();
        let (end_index, last) = pair.end.unzip();
        let shown = last.flatten().or(first);
        self.notes
            .any_text("group", shown.map(|title| &*title.group));
        if let Some((first, _)) = first.zip(last.flatten()) {
            self.notes.first_title(first);
        }
        self.notes
            .any_number("index", index.map(|index| index as u64));
        match end_index {
            Some(index) => self.notes.number("end_index", index as u64),
            None => self.notes.text("unfinished", "true"),
        }
        let name = shown.map_or("(end without a begin)", |title| &title.name);
        self.slice(track, notes::MARKER_CATEGORY, name, times, None)
    }
}
