//! Gives each stage name and each track a number, and works out at the end what they stand for.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use stagelight_format::trace_names::track;
use stagelight_protos::perfetto::render_stage::{Description, Specifications};

use crate::{FrameTrack, KINDS, Process, Queue, StageName};

/// Numbers values in the order in which they first appear.
pub struct Numbered<T> {
    numbers: FxHashMap<T, u32>,
    pub values: Vec<T>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self {
            numbers: FxHashMap::default(),
            values: Vec::new(),
        }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    #[inline]
    pub fn number(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }
}

/// A name, or an index into the inline specifications, which may come later in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    Text(u32),
    Inline(i32),
}

/// An index into [`KINDS`].
pub type KindNumber = u8;

pub const COMMAND_BUFFER: KindNumber = 0;
/// What an interned stage's description says, where it says that the slice is a frame.
pub const FRAME: KindNumber = KindNumber::MAX;

pub fn kind_of(description: &[u8]) -> KindNumber {
    let known = KINDS.iter().position(|kind| kind.as_bytes() == description);
    known.unwrap_or(KINDS.len() - 1) as KindNumber
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TrackKey {
    pub name: Name,
    /// Other producers may give two queues one name.
    pub id: u64,
    pub gpu_id: i32,
    pub pid: Option<i32>,
    pub machine: u32,
}

/// The parts of the name of one of Stagelight's tracks.
pub struct OwnTrack<'a> {
    queue: &'a str,
    pub holds_labels: bool,
    process: &'a str,
    gpu: &'a str,
}

#[derive(Default)]
pub struct Catalogue {
    texts: Numbered<String>,
    pub stages: Numbered<(Name, KindNumber)>,
    pub tracks: Numbered<TrackKey>,
    inline_stages: Vec<(u32, KindNumber)>,
    inline_queues: FxHashMap<i32, u32>,
    process_names: FxHashMap<i32, String>,
}

impl Catalogue {
    pub fn text(&mut self, bytes: &[u8]) -> u32 {
        self.texts
            .number(String::from_utf8_lossy(bytes).into_owned())
    }

    pub fn text_of(&self, number: u32) -> &str {
        &self.texts.values[number as usize]
    }

    pub fn process(&self, pid: i32) -> Process {
        Process {
            name: self.process_names.get(&pid).cloned(),
            pid,
        }
    }

    /// As in Perfetto, these hold for the whole trace: stages add up, and queues replace.
    pub fn add_inline(&mut self, specifications: &Specifications) {
        let named = |it: &&Description| it.name.is_some();
        for stage in specifications.stage.iter().filter(named) {
            let stage = (self.text(stage.name()), kind_of(stage.description()));
            self.inline_stages.push(stage);
        }
        for (index, queue) in (0..)
            .zip(&specifications.hw_queue)
            .filter(|(_, it)| named(it))
        {
            let name = self.text(queue.name());
            self.inline_queues.insert(index, name);
        }
    }

    pub fn name_process(&mut self, pid: i32, path: &[u8]) {
        if let Some(name) = path
            .rsplit(|&byte| byte == b'/')
            .next()
            .filter(|it| !it.is_empty())
        {
            self.process_names
                .insert(pid, String::from_utf8_lossy(name).into_owned());
        }
    }

    pub fn own_track(&self, key: TrackKey) -> Option<OwnTrack<'_>> {
        let Name::Text(text) = key.name else {
            return None;
        };
        let [queue, process, gpu] = track::parts(self.text_of(text), key.pid?)?;
        let bare = queue.strip_suffix(track::LABELS);
        Some(OwnTrack {
            queue: bare.unwrap_or(queue),
            holds_labels: bare.is_some(),
            process,
            gpu,
        })
    }

    pub fn stage_name(&self, (name, kind): (Name, KindNumber)) -> StageName {
        let inline = |index| {
            self.inline_stages
                .get(usize::try_from(index).ok()?)
                .copied()
        };
        let text = |text: u32| self.text_of(text).to_owned();
        let (name, kind) = match name {
            Name::Text(name) => (text(name), kind),
            Name::Inline(index) => match inline(index) {
                Some((name, kind)) => (text(name), kind),
                None => (format!("render stage({index})"), kind),
            },
        };
        StageName {
            name,
            kind: KINDS[usize::from(kind)],
        }
    }

    /// A track of frames, still without them.
    pub fn frame_track(&self, key: TrackKey) -> Option<FrameTrack> {
        let own = self.own_track(key)?;
        Some(FrameTrack {
            name: own.queue.to_owned(),
            gpu: own.gpu.to_owned(),
            process: Process {
                name: Some(own.process.to_owned()),
                pid: key.pid?,
            },
            marked_by_label: own.queue.starts_with(track::FRAMES_OF),
            frames: Vec::new(),
        })
    }

    /// The queue that a track belongs to, still without stages.
    pub fn queue(&self, key: TrackKey) -> Queue {
        let own = self.own_track(key);
        let text = |&text: &u32| self.text_of(text).to_owned();
        let name = match (&own, key.name) {
            (Some(own), _) => own.queue.to_owned(),
            (None, Name::Text(name)) => text(&name),
            (None, Name::Inline(index)) => self
                .inline_queues
                .get(&index)
                .map_or_else(|| format!("Unknown GPU Queue {index}"), text),
        };
        let known_process = || self.process_names.get(&key.pid?).cloned();
        Queue {
            gpu: own
                .as_ref()
                .map_or_else(|| format!("GPU {}", key.gpu_id), |own| own.gpu.to_owned()),
            gpu_id: key.gpu_id,
            name,
            process: own.map(|own| own.process.to_owned()).or_else(known_process),
            pid: key.pid,
            work: Vec::new(),
            labels: Vec::new(),
            buffers: Vec::new(),
            counted: Vec::new(),
            frame_marks: Vec::new(),
        }
    }
}
