//! Writes `.atp` text, in the columns of the Radeon Compute Profiler. Unlike the profiler, it
//! leaves a space after a field that fills its column.

use std::fmt::{Display, Write as _};
use std::io::{self, BufWriter, Write};

use super::parse::{Aspect, COMMAND_WIDTH, DEVICE_WIDTH, NAME_WIDTH, RULE, Section};
use super::session::{Api, Call, Marker, Packet, Session, Thread, Work};
use super::syntax::{escape, escape_word, join};

const NUMBER_WIDTH: usize = 21;
/// As many as the widest column has.
const SPACES: &str = "                                                                ";
const VERSION_KEY: &str = "TraceFileVersion";

impl Session {
    pub fn write_atp(&self, output: impl Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(256 << 10, output);
        if self.header.iter().all(|(key, _)| key != VERSION_KEY) {
            writeln!(out, "{VERSION_KEY}=3.2")?;
        }
        for (key, value) in &self.header {
            if key.starts_with("Device ") {
                writeln!(out, "{key} = {value}")?
            } else {
                writeln!(out, "{key}={value}")?
            }
        }
        let has_opencl = self.calls(Api::OpenCl).next().is_some();
        self.write_calls(&mut out, Api::OpenCl)?;
        self.write_calls(&mut out, Api::Hsa)?;
        // Even if it is empty, because a file without a section counts as cut off.
        if !has_opencl || !self.packets.is_empty() {
            start_section(&mut out, Section::Packets)?;
            write_block(&mut out, &self.packets, Line::packet)?;
        }
        self.write_threads(
            &mut out,
            Section::Markers,
            |thread| &thread.markers,
            Line::marker,
        )?;
        out.flush()
    }

    fn write_calls(&self, out: &mut impl Write, api: Api) -> io::Result<()> {
        let section = |aspect| Section::Calls(api, aspect);
        self.write_threads(
            out,
            section(Aspect::Signature),
            // Lines pair by position, so only a thread's last calls can do without one.
            |thread| {
                let calls = thread.calls(api);
                &calls[..calls
                    .iter()
                    .take_while(|call| call.signature.is_some())
                    .count()]
            },
            Line::signature,
        )?;
        self.write_threads(
            out,
            section(Aspect::Timing),
            |thread| thread.calls(api),
            Line::timing,
        )?;
        self.write_threads(
            out,
            section(Aspect::Source),
            |thread| match thread.calls(api) {
                calls if calls.iter().any(|call| call.source.is_some()) => calls,
                _ => &[],
            },
            Line::source,
        )
    }

    /// Leaves out threads without items, and the section if that is all of them.
    fn write_threads<T>(
        &self,
        out: &mut impl Write,
        section: Section,
        items: impl Fn(&Thread) -> &[T],
        format: fn(&mut Line, &T),
    ) -> io::Result<()> {
        let blocks = self.threads.iter().map(|(id, thread)| (id, items(thread)));
        for (nth, (id, items)) in blocks.filter(|(_, items)| !items.is_empty()).enumerate() {
            if nth == 0 {
                start_section(out, section)?;
            }
            writeln!(out, "{id}")?;
            write_block(out, items, format)?;
        }
        Ok(())
    }
}

fn start_section(out: &mut impl Write, section: Section) -> io::Result<()> {
    writeln!(out, "{RULE}{}{RULE}", section.name())
}

fn write_block<T>(out: &mut impl Write, items: &[T], format: fn(&mut Line, &T)) -> io::Result<()> {
    writeln!(out, "{}", items.len())?;
    let mut line = Line(String::new());
    items.iter().try_for_each(|item| {
        line.0.clear();
        format(&mut line, item);
        writeln!(out, "{}", line.0.trim_ascii_end())
    })
}

struct Line(String);

impl Line {
    fn text(&mut self, text: impl Display) -> &mut Self {
        _ = write!(self.0, "{text}");
        self
    }

    fn column(&mut self, width: usize, value: impl Display) -> &mut Self {
        let start = self.0.len();
        self.text(value);
        let padding = width.saturating_sub(self.0.len() - start).max(1);
        self.0.push_str(&SPACES[..padding]);
        self
    }

    fn number(&mut self, value: impl Display) -> &mut Self {
        self.column(NUMBER_WIDTH, value)
    }

    fn signature(&mut self, call: &Call) {
        let signature = call.signature.as_ref();
        if let Some(result) = signature.and_then(|signature| signature.result.as_ref()) {
            self.text(escape(result)).text(" = ");
        }
        let comment = signature.and_then(|signature| signature.comment.as_deref());
        self.text(&call.name).text(" ( ");
        self.text(escape(call.arguments())).text(" ) ");
        self.text(escape(comment.unwrap_or_default()));
    }

    fn timing(&mut self, call: &Call) {
        self.column(5, call.id).column(NAME_WIDTH, &call.name);
        self.number(call.times.start).number(call.times.end);
        if let Some(work) = &call.work {
            self.work(work);
        }
    }

    fn work(&mut self, work: &Work) {
        if let Some(command) = &work.command {
            self.column(8, command.id)
                .column(COMMAND_WIDTH, &command.name);
            self.number(command.queued).number(command.submitted);
        }
        self.number(work.times.start).number(work.times.end);
        let Some(command) = &work.command else {
            return;
        };
        self.column(10, command.queue_id)
            .column(25, &command.queue_handle);
        self.column(10, command.context_id)
            .column(25, &command.context_handle);
        self.column(DEVICE_WIDTH, escape_word(&command.device));
        if let Some(kernel) = &command.kernel {
            self.column(25, &kernel.handle)
                .column(0, escape_word(&kernel.name));
            for size in [&kernel.global, &kernel.local] {
                if size.is_empty() {
                    self.text("{NULL} ")
                } else {
                    self.text(format_args!("{{{}}} ", join(size, ",")))
                };
            }
        } else if let Some(bytes) = command.bytes {
            self.text(bytes);
        }
    }

    fn source(&mut self, call: &Call) {
        self.text(&call.name);
        if let Some(source) = &call.source {
            self.text('\t').text(escape_word(&source.caller));
            if let Some((line, file)) = &source.line_and_file {
                self.text(format_args!("\t{line}\t{}", escape_word(file)));
            }
        }
    }

    fn packet(&mut self, packet: &Packet) {
        if let Some(dispatch) = &packet.dispatch {
            self.column(50, escape_word(&dispatch.name))
                .number(&dispatch.handle);
            self.number(dispatch.times.start).number(dispatch.times.end);
        }
        self.column(64, escape_word(&packet.agent_name));
        self.number(format_args!("{{{}}}", packet.agent));
        if let Some(id) = packet.queue_id {
            self.number(id);
        }
        if let Some(handle) = &packet.queue_handle {
            self.number(handle);
        }
        if let Some(index) = packet.agent_index {
            self.column(10, index);
        }
        if let Some(contents) = &packet.contents {
            self.column(35, &contents.kind)
                .number(contents.id)
                .text(&contents.fields);
        }
    }

    fn marker(&mut self, marker: &Marker) {
        match marker {
            Marker::Begin { time, title } => {
                self.column(20, "clBeginPerfMarker")
                    .column(50, escape_word(&title.name));
                self.number(time).text(escape_word(&title.group))
            }
            Marker::End {
                time,
                new_title: None,
            } => self.column(20, "clEndPerfMarker").text(time),
            Marker::End {
                time,
                new_title: Some(title),
            } => {
                self.column(20, "clEndPerfMarkerEx").number(time);
                self.column(50, escape_word(&title.name))
                    .text(escape_word(&title.group))
            }
        };
    }
}
