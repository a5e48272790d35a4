//! Follows a file through its header, sections and thread blocks. A count only says how many lines
//! to expect: memory grows with the lines that come.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use stagelight_analysis::text::count;

use super::header::Header;
use super::lines::Line;
use super::sections::{Aspect, RULE, Section};
use super::words::{Parsed, Words, expected, number};
use super::{calls, commands, markers, packets};
use crate::Loaded;
use crate::session::{Api, Call, Names, Session, Source};
use crate::syntax::unescape;

const MOST_WARNINGS: usize = 20;

#[derive(Clone, Copy, Default)]
enum Position {
    #[default]
    Header,
    In(Section, Next),
    UnknownSection,
}

#[derive(Clone, Copy)]
enum Next {
    /// A thread's id, or the count of the kernel section.
    Block,
    Count,
    Item(Block),
}

#[derive(Clone, Copy)]
struct Block {
    count_line: u64,
    promised: u64,
    read: u64,
}

impl Block {
    fn shortfall(self) -> Option<String> {
        (self.read < self.promised).then(|| {
            let (line, promised) = (self.count_line, count(self.promised, "line"));
            format!("line {line} announces {promised}, but {} follow", self.read)
        })
    }
}

#[derive(Default)]
pub struct Parser {
    session: Session,
    warnings: Vec<String>,
    position: Position,
    header: Header,
    names: Names,
    thread: u64,
    /// How many of a thread's calls have had their line in each section.
    filled: FxHashMap<(u64, Api, Aspect), usize>,
    /// The APIs whose timestamp section has begun.
    timed_apis: FxHashSet<Api>,
    sources: FxHashMap<Box<str>, Rc<Source>>,
    open_markers: FxHashMap<u64, Vec<u64>>,
    last_line: u64,
}

impl Parser {
    /// Returns a parser for a file that holds markers alone, with or without the section's name.
    pub fn of_markers() -> Self {
        Self {
            position: Position::In(Section::Markers, Next::Block),
            ..Self::default()
        }
    }

    pub fn add(&mut self, line: Line) -> Parsed<()> {
        self.last_line = line.number;
        if line.is_whole {
            return self.interpret(&line);
        }
        // A number that has lost its last digits is still a number.
        if self.expects_more(line.text) || self.interpret(&line).is_err() {
            self.session.cut_off = true;
        } else if !line.text.ends_with(['}', ')']) && !line.text.ends_with(RULE) {
            let line = line.number;
            self.warn(format!("line {line} has no line end, and may be cut short"));
        }
        Ok(())
    }

    fn expects_more(&self, line: &str) -> bool {
        match self.position {
            Position::Header => !line.starts_with('='),
            Position::In(section, Next::Item(block)) => {
                let is_timing = matches!(section, Section::Calls(_, Aspect::Timing));
                block.promised - block.read > 1 || is_timing && self.calls_without_times() > 1
            }
            _ => false,
        }
    }

    fn interpret(&mut self, line: &Line) -> Parsed<()> {
        let text = line.text;
        let (section, next) = match self.position {
            _ if text.starts_with('=') => return self.start_section(line),
            Position::Header => return self.header.add(text),
            Position::UnknownSection => {
                self.session.left_out += 1;
                return Ok(());
            }
            Position::In(Section::Markers, _) if text.starts_with("ProfilerVersion=") => {
                return Ok(());
            }
            Position::In(section, next) => (section, next),
        };
        let next = match (section, next) {
            (Section::Packets, Next::Block) | (_, Next::Count) => Next::Item(Block {
                count_line: line.number,
                promised: number("a count of lines", text)?,
                read: 0,
            }),
            (_, Next::Block) => self.start_thread(text)?,
            (_, Next::Item(block)) if block.read == block.promised => {
                let (line, promised) = (block.count_line, count(block.promised, "line"));
                let next = match section {
                    Section::Packets => Err(expected("the end of the section", text)),
                    _ => self.start_thread(text),
                };
                next.map_err(|cause| format!("{cause} (line {line} announces {promised})"))?
            }
            (_, Next::Item(mut block)) => {
                let is_thread_id = || text.bytes().all(|byte| byte.is_ascii_digit());
                self.item(section, text).map_err(|cause| {
                    block
                        .shortfall()
                        .filter(|_| is_thread_id())
                        .unwrap_or(cause)
                })?;
                block.read += 1;
                Next::Item(block)
            }
        };
        self.position = Position::In(section, next);
        Ok(())
    }

    fn start_section(&mut self, line: &Line) -> Parsed<()> {
        let section = Section::started_by(line.text)?;
        match self.position {
            Position::In(_, Next::Count) => return Err("the thread's count is missing".into()),
            // The profiler counts dispatches that it then leaves out.
            Position::In(Section::Packets, Next::Item(block)) => {
                block
                    .shortfall()
                    .into_iter()
                    .for_each(|warning| self.warn(warning));
            }
            Position::In(_, Next::Item(block)) => block.shortfall().map_or(Ok(()), Err)?,
            _ => {}
        }
        match section {
            Some(Section::Calls(api, Aspect::Timing)) => _ = self.timed_apis.insert(api),
            Some(_) => {}
            None => self.warn(format!(
                "the unknown section at line {} is left out",
                line.number
            )),
        }
        self.position = section.map_or(Position::UnknownSection, |section| {
            Position::In(section, Next::Block)
        });
        Ok(())
    }

    fn start_thread(&mut self, text: &str) -> Parsed<Next> {
        self.thread = number("a thread's id", text)?;
        Ok(Next::Count)
    }

    fn item(&mut self, section: Section, text: &str) -> Parsed<()> {
        match section {
            Section::Calls(api, aspect) => self.call(api, aspect, text)?,
            Section::Packets => self
                .session
                .packets
                .push(packets::packet(text, &mut self.names)?),
            Section::Markers => {
                let open = self.open_markers.entry(self.thread).or_default();
                let marker = markers::marker(text, open, &mut self.names)?;
                let thread = self.session.threads.entry(self.thread).or_default();
                thread.markers.push(marker);
            }
        }
        Ok(())
    }

    /// A call's lines pair by thread and position, whichever section comes first.
    fn call(&mut self, api: Api, aspect: Aspect, text: &str) -> Parsed<()> {
        let position = self.filled.entry((self.thread, api, aspect)).or_default();
        let calls = &mut self.session.threads.entry(self.thread).or_default().calls[api as usize];
        let names = &mut self.names;
        match aspect {
            Aspect::Signature => {
                let text = unescape(text);
                let (name, signature) = calls::signature(text.trim_ascii(), names)?;
                call_at(calls, *position, name, names)?.signature = Some(signature);
            }
            Aspect::Timing => {
                let traced = calls.get(*position).map(|call| &*call.name);
                let timing = calls::timing(text, api, traced, names)?;
                let call = call_at(calls, *position, timing.name, names)?;
                (call.id, call.times, call.work) = (timing.id, timing.times, timing.work);
            }
            Aspect::Source => {
                let mut words = Words(text);
                let (name, text) = (words.word(), calls::source_fields(words));
                if !text.is_empty() && !self.sources.contains_key(text) {
                    self.sources
                        .insert(text.into(), calls::source(text, names)?.into());
                }
                call_at(calls, *position, name, names)?.source = self.sources.get(text).cloned();
            }
        }
        *position += 1;
        Ok(())
    }

    fn timed(&self, thread: u64, api: Api) -> usize {
        let timed = self.filled.get(&(thread, api, Aspect::Timing));
        timed.copied().unwrap_or(0)
    }

    fn calls_without_times(&self) -> usize {
        let threads = self.session.threads.iter();
        threads
            .flat_map(|(&id, thread)| {
                Api::ALL.map(|api| thread.calls(api).len() - self.timed(id, api))
            })
            .sum()
    }

    fn warn(&mut self, warning: String) {
        if self.warnings.len() < MOST_WARNINGS {
            self.warnings.push(warning);
        }
    }

    pub fn finish(mut self) -> Loaded {
        let without_times = self.calls_without_times();
        self.session.cut_off |= match self.position {
            Position::Header | Position::In(_, Next::Count) => true,
            Position::In(_, Next::Item(block)) if block.read < block.promised => true,
            Position::In(Section::Calls(api, _), _) => {
                without_times > 0 || !self.timed_apis.contains(&api)
            }
            _ => false,
        };
        if self.session.cut_off {
            let line = self.last_line;
            self.warnings.push(format!(
                "it is cut off at line {line}; this is what it holds"
            ));
        } else {
            self.session.left_out += without_times as u64;
        }
        if without_times > 0 {
            let calls = count(without_times as u64, "call");
            self.warnings
                .push(format!("left out for lack of a timestamp line: {calls}"));
        }
        let mut threads = std::mem::take(&mut self.session.threads);
        threads.retain(|&id, thread| {
            for api in Api::ALL {
                thread.calls[api as usize].truncate(self.timed(id, api));
            }
            *thread != Default::default()
        });
        (self.session.threads, self.session.header) = (threads, self.header.entries);

        let guesses = commands::separate_devices_from_sizes(&mut self.session, &mut self.names);
        if guesses > 0 {
            self.warnings.push(format!(
                "a device's name runs into the size of {}, so all the digits were taken as the size",
                count(guesses, "transfer")
            ));
        }
        Loaded {
            session: self.session,
            warnings: self.warnings,
        }
    }
}

fn call_at<'a>(
    calls: &'a mut Vec<Call>,
    position: usize,
    name: &str,
    names: &mut Names,
) -> Parsed<&'a mut Call> {
    if position == calls.len() {
        calls.push(Call {
            name: names.get(name),
            id: 0,
            times: Default::default(),
            signature: None,
            source: None,
            work: None,
        });
    }
    match &mut calls[position] {
        call if *call.name == *name => Ok(call),
        call => {
            let what = format!(
                "{}, the thread's call {} in an earlier section",
                call.name,
                position + 1
            );
            Err(expected(&what, name))
        }
    }
}
