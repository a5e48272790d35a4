//! Gives each stage name and each track a number, and works out at the end what they stand for.

use rustc_hash::FxHashMap;
use stagelight_format::facts::QueueTrack;
use stagelight_format::facts::queue_track::Lane;
use stagelight_format::{released_names, trace_names};
use stagelight_protos::outline::{InternedGpuRenderStageSpecification, Specifications};

use crate::numbered::{Numbered, Texts};
use crate::trace::Device;
use crate::{FrameTrack, Kind, Process, Queue, StageName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    /// The catalogue has the name's text under this number.
    Text(u32),
    /// This is an index into the inline specifications, which may come later in the file.
    Inline(i32),
}

/// Holds what an interned id stands for. That is a stage or a track, and only its use tells which.
#[derive(Clone, Copy)]
pub struct Specification {
    pub name: u32,
    pub kind: Kind,
    /// A stage runs the pipeline with this hash, or has 0 here.
    pub pipeline: u64,
    /// A track of Stagelight's has its facts in the catalogue under this number.
    pub track_facts: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TrackKey {
    pub name: Name,
    pub facts: Option<u32>,
    /// The id is needed because other producers may give two queues one name.
    pub id: u64,
    pub gpu_id: i32,
    pub pid: Option<i32>,
    pub machine: u32,
}

#[derive(Default)]
pub struct Catalogue {
    texts: Texts,
    track_facts: Numbered<QueueTrack>,
    pub stages: Numbered<(Name, Kind)>,
    pub tracks: Numbered<TrackKey>,
    inline_stages: Vec<u32>,
    inline_queues: FxHashMap<i32, u32>,
    process_names: FxHashMap<i32, String>,
}

impl Catalogue {
    /// Returns the number of a text.
    pub fn text(&mut self, bytes: &[u8]) -> u32 {
        self.texts.number(&String::from_utf8_lossy(bytes))
    }

    pub fn text_of(&self, number: u32) -> &str {
        self.texts.get(number)
    }

    pub fn specification(
        &mut self,
        interned: &InternedGpuRenderStageSpecification,
    ) -> Specification {
        let facts = interned.stagelight_track.clone();
        Specification {
            name: self.text(interned.name()),
            kind: match interned.stagelight_kind {
                Some(_) => interned.stagelight_kind().into(),
                None => released_names::stage_kind(interned.description()),
            },
            pipeline: interned.stagelight_pipeline(),
            track_facts: facts.map(|facts| self.track_facts.number(facts)),
        }
    }

    pub fn process(&self, pid: i32) -> Process {
        Process {
            name: self.process_names.get(&pid).cloned(),
            pid,
        }
    }

    /// As in Perfetto, inline specifications hold for the whole trace. Later stages are added to
    /// the earlier ones, whereas later queues replace them.
    pub fn add_inline(&mut self, specifications: &Specifications) {
        for name in specifications
            .stage
            .iter()
            .filter_map(|stage| stage.name.as_ref())
        {
            let name = self.text(name);
            self.inline_stages.push(name);
        }
        for (index, queue) in (0..).zip(&specifications.hw_queue) {
            if let Some(name) = &queue.name {
                let name = self.text(name);
                self.inline_queues.insert(index, name);
            }
        }
    }

    pub fn name_process(&mut self, pid: i32, path: &[u8]) {
        let file_name = path.rsplit(|&byte| byte == b'/').next();
        if let Some(name) = file_name.filter(|name| !name.is_empty()) {
            self.process_names
                .insert(pid, String::from_utf8_lossy(name).into_owned());
        }
    }

    /// Returns what a track stands for, or `None` if another producer wrote it.
    pub fn own_track(&self, key: TrackKey) -> Option<QueueTrack> {
        match (key.facts, key.name) {
            (Some(number), _) => Some(self.track_facts.values[number as usize].clone()),
            (None, Name::Text(name)) => released_names::queue_track(self.text_of(name), key.pid?),
            (None, Name::Inline(_)) => None,
        }
    }

    /// Returns the names of the stages, and for each number in `stages` the index of its name. An
    /// inline name and an interned one may turn out the same.
    pub fn take_stage_names(&mut self) -> (Vec<StageName>, Vec<u32>) {
        let mut distinct = Numbered::default();
        let stages = std::mem::take(&mut self.stages).into_values().into_iter();
        let indices = stages
            .map(|(name, kind)| distinct.number((self.text_of_stage(name), kind)))
            .collect();
        self.texts.stop_looking_up();
        let distinct = distinct.into_values().into_iter();
        let names = distinct.map(|(text, kind)| StageName::new(self.text_of(text), kind));
        (names.collect(), indices)
    }

    fn text_of_stage(&mut self, name: Name) -> u32 {
        match name {
            Name::Text(text) => text,
            Name::Inline(index) => {
                let inline = usize::try_from(index).ok();
                let known = inline.and_then(|index| self.inline_stages.get(index).copied());
                known.unwrap_or_else(|| self.texts.number(&format!("render stage({index})")))
            }
        }
    }

    /// Returns a track of frames that has none yet.
    pub fn frame_track(&self, key: TrackKey) -> Option<FrameTrack> {
        let track = self.own_track(key)?;
        Some(FrameTrack {
            name: trace_names::lane(&track),
            marked_by_label: track.lane() == Lane::LabelFrames,
            gpu: track.device,
            process: Process {
                name: Some(track.process),
                pid: key.pid?,
            },
            frames: Vec::new(),
        })
    }

    /// Returns the queue that a track belongs to, without any stage yet.
    pub fn queue(&self, key: TrackKey) -> Queue {
        let own_track = self.own_track(key);
        let device = own_track.as_ref().map(|track| Device {
            model: track.model.clone(),
            driver: Some(track.driver.clone()).filter(|driver| !driver.is_empty()),
        });
        let (gpu, name, process) = match own_track {
            Some(track) => (track.device, track.queue, Some(track.process)),
            None => (
                format!("GPU {}", key.gpu_id),
                self.foreign_queue_name(key.name),
                key.pid.and_then(|pid| self.process(pid).name),
            ),
        };
        Queue {
            gpu,
            gpu_id: key.gpu_id,
            name,
            process,
            pid: key.pid,
            device,
            work: Vec::new(),
            labels: Vec::new(),
            buffers: Vec::new(),
            counted: Vec::new(),
            frame_marks: Vec::new(),
        }
    }

    fn foreign_queue_name(&self, name: Name) -> String {
        match name {
            Name::Text(text) => self.text_of(text).to_owned(),
            Name::Inline(index) => match self.inline_queues.get(&index) {
                Some(&text) => self.text_of(text).to_owned(),
                None => format!("Unknown GPU Queue {index}"),
            },
        }
    }
}
