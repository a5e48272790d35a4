//! What a trace holds, once it has been read.
//!
//! These types only store. The reader fills them, and everything else in the crate asks them.

mod about;
mod cause;
mod counters;
mod detail;
mod frame;
mod integrity;
mod memory;
mod pipeline;
mod process;
mod queue;
mod sensors;
mod setup;
mod stacks;
mod stage;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::ops::Range;

use rustc_hash::FxHasher;
use stagelight_format::level::Kind;

pub use about::About;
pub use cause::{Breakdown, Cause, CpuParts};
pub use counters::{CounterInfo, CounterNotes, Values};
pub(crate) use counters::{Counters, is_same_counter};
pub(crate) use detail::{Detail, PASS_BY_ATTACHMENTS, Size, pass_identity};
pub(crate) use frame::Extent;
pub use frame::{Frame, FrameTrack};
pub(crate) use integrity::{Fault, FaultKind};
pub use integrity::{Integrity, Unrecorded};
pub(crate) use memory::{Budget, BudgetLevel};
pub use memory::{BudgetPeak, Census, Memory, MemoryPeak, Resources};
pub use pipeline::{Executable, Pipeline, Shader};
pub(crate) use pipeline::{Figures, SPIRV_BYTES, SPIRV_INSTRUCTIONS};
pub use process::{Compile, Hang, LongSubmission, Process};
pub use queue::Queue;
pub(crate) use queue::{Buffer, Counted, FrameMark, Lane};
pub(crate) use sensors::{LeftOut, SensorTrack};
pub(crate) use setup::{Device, Setup, Watched};
pub(crate) use stacks::{Function, OffCpu, SampledThread, Stack, Stacks, Thread};
pub use stage::{KINDS, Stage, StageName};

use crate::numbered::Numbered;
use crate::text;

/// Holds the GPU work in a Perfetto trace. It takes 24 bytes of memory for each stage.
#[derive(Clone, Debug)]
pub struct Trace {
    pub(crate) queues: Vec<Queue>,
    pub(crate) frame_tracks: Vec<FrameTrack>,
    pub(crate) compiles: Vec<Compile>,
    pub(crate) hangs: Vec<Hang>,
    pub(crate) long_submissions: Vec<LongSubmission>,
    /// A trace of the first release or of another producer lists no process here.
    pub(crate) watched: Vec<Watched>,
    /// The trace holds a stretch of the program's run that the user chose, and not all of it.
    pub(crate) was_stopped: bool,
    pub(crate) memory: Vec<Memory>,
    pub(crate) budgets: Vec<Budget>,
    /// These are sorted by process and time.
    pub(crate) censuses: Vec<Census>,
    pub(crate) sensors: Vec<SensorTrack>,
    pub(crate) left_out: LeftOut,
    pub(crate) stacks: Stacks,
    /// All threads of each process had run for so long together at each time.
    pub(crate) process_times: BTreeMap<i32, Vec<(u64, u64)>>,
    pub(crate) counters: Counters,
    pub(crate) pipelines: Vec<Pipeline>,
    /// The compilers of these devices have given the pipelines' statistics.
    pub(crate) compilers: BTreeSet<Device>,
    pub(crate) details: Vec<Detail>,
    /// This has the versions and the notes. The rest of what a trace is follows from its queues.
    pub(crate) stated: About,
    pub(crate) first_event: Option<u64>,
    names: Vec<StageName>,
    /// Each name's kind is at the same index.
    kinds: Vec<Kind>,
    integrity: Integrity,
    span: Range<u64>,
}

impl Trace {
    pub(crate) fn new(mut queues: Vec<Queue>, names: Vec<StageName>, integrity: Integrity) -> Self {
        queues.iter_mut().for_each(Queue::sort);
        queues.sort_by(|a, b| (&a.gpu, &a.name, a.pid).cmp(&(&b.gpu, &b.name, b.pid)));
        let first_stages = queues.iter().filter_map(|queue| queue.stages().next());
        let start = first_stages.map(Stage::start).min().unwrap_or(0);
        let all_stages = queues
            .iter()
            .flat_map(|queue| queue.work.iter().chain(&queue.labels));
        let end = all_stages.map(|stage| stage.end()).max().unwrap_or(0);
        Self {
            queues,
            frame_tracks: Vec::new(),
            compiles: Vec::new(),
            hangs: Vec::new(),
            long_submissions: Vec::new(),
            watched: Vec::new(),
            was_stopped: false,
            memory: Vec::new(),
            budgets: Vec::new(),
            censuses: Vec::new(),
            sensors: Vec::new(),
            left_out: LeftOut::default(),
            stacks: Stacks::default(),
            process_times: BTreeMap::new(),
            counters: Counters::default(),
            pipelines: Vec::new(),
            compilers: BTreeSet::new(),
            details: Vec::new(),
            stated: About::default(),
            first_event: None,
            kinds: names.iter().map(StageName::kind).collect(),
            names,
            integrity,
            span: start..end,
        }
    }

    /// Returns the queues, sorted by GPU, name and process.
    pub fn queues(&self) -> &[Queue] {
        &self.queues
    }

    /// Returns the tracks of frames, sorted by process, GPU and name. A frame is not a stage, and
    /// is on no queue.
    pub fn frame_tracks(&self) -> &[FrameTrack] {
        &self.frame_tracks
    }

    /// Returns each call that created pipelines or shaders, in order of their start.
    pub fn compiles(&self) -> &[Compile] {
        &self.compiles
    }

    /// Returns the pipelines that the program has created or used, sorted by their hashes.
    pub fn pipelines(&self) -> &[Pipeline] {
        &self.pipelines
    }

    /// Returns the pipeline that a draw, a dispatch or a tracing of rays has run.
    pub fn pipeline_of(&self, stage: Stage) -> Option<&Pipeline> {
        self.pipeline(self.detail_of(stage).pipeline)
    }

    pub(crate) fn pipeline(&self, hash: u64) -> Option<&Pipeline> {
        let index = self
            .pipelines
            .binary_search_by_key(&hash, |pipeline| pipeline.hash);
        Some(&self.pipelines[index.ok()?])
    }

    /// Returns the submissions that never finished and the lost devices, in order of time.
    pub fn hangs(&self) -> &[Hang] {
        &self.hangs
    }

    /// Returns the submissions that showed no progress for a while, and then finished.
    pub fn long_submissions(&self) -> &[LongSubmission] {
        &self.long_submissions
    }

    /// Returns a sentence for each thing that went wrong in the recording or in the program.
    pub fn faults(&self) -> Vec<String> {
        let faults = self.faults_with_kinds().into_iter();
        faults.map(|fault| fault.sentence).collect()
    }

    pub(crate) fn faults_with_kinds(&self) -> Vec<Fault> {
        let hangs = self.hangs.iter().map(|hang| {
            let kind = if hang.device_lost {
                FaultKind::DeviceLost
            } else {
                FaultKind::Unfinished
            };
            Fault::new(kind, hang.to_string())
        });
        let mut faults = self.integrity.faults_with_kinds();
        faults.extend(hangs);
        faults
    }

    /// Returns a number that is the same for two copies of one run, and differs for another run.
    pub(crate) fn fingerprint(&self) -> u64 {
        let mut hasher = FxHasher::default();
        for queue in &self.queues {
            queue.pid.hash(&mut hasher);
            for (stage, values) in self.stages_with_values(queue) {
                (stage.start(), stage.duration(), stage.name).hash(&mut hasher);
                values
                    .iter()
                    .for_each(|(_, value)| value.to_bits().hash(&mut hasher));
            }
        }
        for frame in self.frame_tracks.iter().flat_map(FrameTrack::frames) {
            frame.time.hash(&mut hasher);
        }
        // A driver that times no stage leaves only these.
        for pipeline in &self.pipelines {
            (pipeline.hash, pipeline.compile_time).hash(&mut hasher);
        }
        hasher.finish()
    }

    /// Returns the device memory of each process: first all of it, and then each heap.
    pub fn memory(&self) -> &[Memory] {
        &self.memory
    }

    /// Returns what the trace lacks.
    pub fn integrity(&self) -> &Integrity {
        &self.integrity
    }

    /// Returns the time from the start of the first stage to the end of the last.
    pub fn span(&self) -> Range<u64> {
        self.span.clone()
    }

    /// Returns the time at which the ruler of Perfetto's UI reads 0.
    pub fn ruler_start(&self) -> u64 {
        let first_stage = (!self.queues.is_empty()).then_some(self.span.start);
        self.first_event
            .into_iter()
            .chain(first_stage)
            .min()
            .unwrap_or(0)
    }

    /// Writes a time as the UI's ruler has it, such as `12.345 s`.
    pub(crate) fn on_ruler(&self, time: u64) -> String {
        format!(
            "{:.3} s",
            time.saturating_sub(self.ruler_start()) as f64 / 1e9
        )
    }

    /// Returns the name of one of this trace's stages.
    pub fn name_of(&self, stage: Stage) -> &StageName {
        &self.names[stage.name as usize]
    }

    /// Returns the kind of one of this trace's stages.
    pub fn kind_of(&self, stage: Stage) -> Kind {
        self.kinds[stage.name as usize]
    }

    /// Returns which counters the trace has, and what it lacks of them.
    pub fn counter_notes(&self) -> &CounterNotes {
        &self.counters.notes
    }

    /// Returns the frame's own values of counters, or else the sums over its stages. A sum that
    /// has a gap is left out.
    pub fn values_of_frame(&self, frame: &Frame) -> Values<'_> {
        self.counters.values(&frame.values)
    }

    /// Returns the stages of [`Queue::stages`], each with its values of counters.
    pub fn stages_with_values<'a>(
        &'a self,
        queue: &'a Queue,
    ) -> impl Iterator<Item = (Stage, Values<'a>)> {
        let mut counted = queue.counted.iter().peekable();
        queue.stages().map(move |stage| {
            let own = counted.next_if(|next| next.stage == stage);
            let values = own.map(|own| self.counters.values(&own.values));
            (stage, values.unwrap_or_default())
        })
    }

    pub(crate) fn has_counters(&self) -> bool {
        !self.counter_notes().collected.is_empty()
    }

    pub(crate) fn names(&self) -> &[StageName] {
        &self.names
    }

    #[inline]
    pub(crate) fn detail_of(&self, stage: Stage) -> &Detail {
        &self.details[stage.detail as usize]
    }

    /// Returns the stage under the name that tells its work from other work. An unnamed pass then
    /// goes by its attachments, and not by its size.
    #[inline]
    pub(crate) fn identified(&self, stage: Stage) -> Stage {
        let name = self.detail_of(stage).identity.unwrap_or(stage.name);
        Stage { name, ..stage }
    }

    /// Changes names, and makes one stage of those that become equal.
    pub(crate) fn rename(&mut self, mut change: impl FnMut(&mut StageName)) {
        let mut distinct = Numbered::default();
        let renumber = |mut name| {
            change(&mut name);
            distinct.number(name)
        };
        let numbers: Vec<_> = std::mem::take(&mut self.names)
            .into_iter()
            .map(renumber)
            .collect();
        self.names = distinct.into_values();
        self.kinds = self.names.iter().map(StageName::kind).collect();
        for queue in &mut self.queues {
            let counted = queue.counted.iter_mut().map(|counted| &mut counted.stage);
            for stage in queue
                .work
                .iter_mut()
                .chain(&mut queue.labels)
                .chain(counted)
            {
                stage.name = numbers[stage.name as usize];
            }
        }
        for identity in self
            .details
            .iter_mut()
            .flat_map(|detail| &mut detail.identity)
        {
            *identity = numbers[*identity as usize];
        }
    }

    /// Returns the track whose frames the queue's work is counted by. A program may have a second
    /// window, or a splash screen.
    pub(crate) fn main_frame_track(&self, queue: &Queue) -> Option<usize> {
        let tracks = &self.frame_tracks;
        let own = (0..tracks.len()).filter(|&track| tracks[track].has_queue(queue));
        own.max_by_key(|&track| tracks[track].frames().len())
    }

    /// Returns the time on the trace's clock that lies `offset` after the first stage's start.
    pub(crate) fn after_start(&self, offset: u64) -> u64 {
        self.span.start.saturating_add(offset)
    }

    /// Describes a time as `1.20 s in (ts 5123456789)`. The second number finds it in Perfetto.
    pub(crate) fn moment(&self, time: u64) -> String {
        if self.queues.is_empty() {
            return format!("at ts {time}");
        }
        match time.checked_sub(self.span.start) {
            Some(since) => format!("{} in (ts {time})", text::time(since)),
            None => format!("before the first stage (ts {time})"),
        }
    }
}
