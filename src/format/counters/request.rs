//! What a session asks of the counters, and what that comes to on one device.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use stagelight_protos::facts::CounterNotice;
use stagelight_protos::facts::counter_notice::Reason;
use stagelight_protos::perfetto::GpuCounterConfig;

use super::sampling::Sampling;
use super::sensors::{self, SensorRequest};
use super::{BackEnd, Counter, Scope, Selection, plan, statistics};
use crate::settings::{Boundary, Settings};

#[derive(Debug)]
pub struct Request {
    config: GpuCounterConfig,
    pub boundary: Boundary,
    /// This is true if labels stand for frames, so that no query should be active at one.
    pub splits_at_labels: bool,
    /// The session collects this pass of the plan, counted from 1.
    pass: u32,
    pub sampling: Sampling,
    /// This turns true once the selection is known to hold more than sensors.
    needs_queries: AtomicBool,
    /// These things are wrong with the request on any device.
    pub complaints: Vec<String>,
}

impl Request {
    pub fn new(config: GpuCounterConfig, settings: &Settings) -> Self {
        let mut complaints = Vec::new();
        let sampling = config.instrumented_sampling_config.as_ref();
        let sampling = sampling.map(|config| Sampling::new(config, &mut complaints));
        let in_frames = settings.counter_boundary == Boundary::Frame;
        let mut known = statistics::counters(&[0], &[0]);
        known.extend(sensors::counters());
        let selection = Selection::from_config(&config);
        let has_unknown_items = !selection.resolve(&known).unknown.is_empty();
        let selects_nothing = selection.is_empty() && SensorRequest::new(&config, false).is_empty();
        let mut request = Self {
            needs_queries: has_unknown_items.into(),
            boundary: settings.counter_boundary,
            splits_at_labels: in_frames && settings.frames && !settings.frame_label.is_empty(),
            pass: settings.counter_pass,
            sampling: sampling.unwrap_or_default(),
            config,
            complaints,
        };
        request.note_offered(&known);
        let faults = [
            (
                selects_nothing,
                "no counter is selected: give counter_names or counter_ids",
            ),
            (
                in_frames && request.sampling.has_filters(),
                "name and label filters are ignored, because a frame is counted whole",
            ),
            (
                request.config.fix_gpu_clock(),
                "fix_gpu_clock is ignored: Vulkan cannot do that",
            ),
        ];
        let found = faults.into_iter().filter(|(applies, _)| *applies);
        request
            .complaints
            .extend(found.map(|(_, fault)| fault.to_owned()));
        request
    }

    /// Tells whether anything has to go into command buffers.
    pub fn needs_queries(&self) -> bool {
        self.needs_queries.load(Ordering::Relaxed)
    }

    /// Takes in a device's counters, which a glob that was meant for sensors may match too.
    pub fn note_offered<'a>(&self, counters: impl IntoIterator<Item = &'a Counter>) {
        let selected = Selection::from_config(&self.config)
            .resolve(counters)
            .counters;
        if selected
            .iter()
            .any(|counter| counter.back_end != BackEnd::Sampled)
        {
            self.needs_queries.store(true, Ordering::Relaxed);
        }
    }

    /// Tells whether what is collected for `self` is what `other` asks for. Ranges count from the
    /// start of their own session, so they are never shared.
    pub fn serves(&self, other: &Self) -> bool {
        let terms = |request: &Self| (request.boundary, request.splits_at_labels, request.pass);
        std::ptr::eq(self, other)
            || (self.config == other.config
                && terms(self) == terms(other)
                && !self.sampling.has_ranges())
    }
}

/// Says why a run does not collect some of the selected counters. It displays as that clause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeftOut {
    /// The run collects `pass`, and the plan has the counters in another.
    InAnotherPass {
        pass: u32,
        passes: usize,
    },
    NoSuchPass {
        pass: u32,
        passes: usize,
    },
    NeedSeveralPasses,
    ScopeIsRenderPass,
    ScopeIsCommandBuffer,
    /// The device, as the program created it, cannot give them. The front end says why.
    RefusedByDevice(&'static str),
    /// `record` was to run the program again for their pass, and stopped before that.
    PassNotRun,
}

impl LeftOut {
    /// Returns the notice that these counters are left out for this reason.
    pub fn notice(self, counters: Vec<String>) -> CounterNotice {
        let reason = match self {
            Self::InAnotherPass { .. } => Reason::InAnotherPass,
            Self::NoSuchPass { .. } => Reason::NoSuchPass,
            Self::NeedSeveralPasses => Reason::NeedSeveralPasses,
            Self::ScopeIsRenderPass | Self::ScopeIsCommandBuffer => Reason::ScopeTooWide,
            Self::RefusedByDevice(_) => Reason::RefusedByDevice,
            Self::PassNotRun => Reason::PassNotRun,
        };
        CounterNotice {
            counters,
            left_out: Some(reason.into()),
            explanation: self.to_string(),
            ..CounterNotice::default()
        }
    }

    /// Returns the reason if a counter's scope is wider than the stages that get values.
    fn for_scope(scope: Scope, boundary: Boundary) -> Option<Self> {
        match (scope, boundary) {
            (Scope::RenderPass, Boundary::Draw) => Some(Self::ScopeIsRenderPass),
            (Scope::CommandBuffer, Boundary::Draw | Boundary::Pass) => {
                Some(Self::ScopeIsCommandBuffer)
            }
            _ => None,
        }
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::InAnotherPass { pass, passes } => write!(f, "this is pass {pass} of {passes}"),
            Self::NoSuchPass { pass, passes } => {
                write!(f, "there is no pass {pass} in a plan of {passes}")
            }
            Self::NeedSeveralPasses => f.write_str("no single pass has them"),
            Self::ScopeIsRenderPass => {
                f.write_str("their scope is a render pass, so they need the boundary pass or frame")
            }
            Self::ScopeIsCommandBuffer => {
                f.write_str("their scope is a command buffer, so they need the boundary frame")
            }
            Self::RefusedByDevice(obstacle) => f.write_str(obstacle),
            Self::PassNotRun => f.write_str("their pass was not run"),
        }
    }
}

/// Holds the counters that one device collects for a request.
#[derive(Debug)]
pub struct Collection {
    pub request: Arc<Request>,
    /// Two collections have the same layout if they instrument command buffers alike.
    pub layout: u64,
    /// The counters are in the order of their ids.
    pub counters: Vec<Counter>,
    /// For each reason, these are the names of the selected counters that are not collected.
    pub left_out: Vec<(LeftOut, Vec<String>)>,
    /// These things are wrong with the request on this device.
    pub complaints: Vec<String>,
}

impl Collection {
    /// `obstacle` tells why the device, as the program created it, cannot give a counter.
    pub fn new(
        request: Arc<Request>,
        offered: &[Counter],
        fits_one_pass: impl FnMut(&[u32]) -> bool,
        obstacle: impl Fn(&Counter) -> Option<&'static str>,
    ) -> Self {
        let sensors = sensors::counters();
        let mut resolved =
            Selection::from_config(&request.config).resolve(offered.iter().chain(&sensors));
        resolved
            .counters
            .retain(|counter| counter.back_end != BackEnd::Sampled);
        // The plan is made before anything is left out, so that its passes are the command's.
        let plan = plan(&resolved.counters, fits_one_pass);
        let Request { boundary, pass, .. } = *request;
        let passes = plan.passes.len();
        let index = (pass as usize).saturating_sub(1);
        let mut collection = Self {
            request,
            layout: 0,
            counters: Vec::new(),
            left_out: Vec::new(),
            complaints: resolved.unknown.iter().map(ToString::to_string).collect(),
        };
        for &counter in plan.passes.get(index).into_iter().flatten() {
            let refusal = || obstacle(counter).map(LeftOut::RefusedByDevice);
            match LeftOut::for_scope(counter.scope, boundary).or_else(refusal) {
                Some(reason) => collection.leave_out(counter, reason),
                None => collection.counters.push(counter.clone()),
            }
        }
        let elsewhere = if index < passes {
            LeftOut::InAnotherPass { pass, passes }
        } else {
            LeftOut::NoSuchPass { pass, passes }
        };
        for counter in plan.left_out_of(index) {
            collection.leave_out(counter, elsewhere);
        }
        for counter in plan.impossible {
            collection.leave_out(counter, LeftOut::NeedSeveralPasses);
        }
        let ids = Vec::from_iter(collection.counters.iter().map(|counter| counter.id));
        let terms = (ids, boundary, collection.request.splits_at_labels);
        collection.layout = BuildHasherDefault::<DefaultHasher>::new().hash_one(terms);
        collection
    }

    fn leave_out(&mut self, counter: &Counter, reason: LeftOut) {
        let name = counter.name.clone();
        match self.left_out.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, names)) => names.push(name),
            None => self.left_out.push((reason, vec![name])),
        }
    }

    /// Returns the indices into `counters` of the values that one query gives on a queue family.
    pub fn columns(&self, back_end: BackEnd, family: u32) -> Vec<usize> {
        let is_in_query = |&index: &usize| {
            let counter = &self.counters[index];
            counter.back_end == back_end && counter.queue_families.contains(&family)
        };
        (0..self.counters.len()).filter(is_in_query).collect()
    }

    pub fn has(&self, back_end: BackEnd) -> bool {
        self.counters
            .iter()
            .any(|counter| counter.back_end == back_end)
    }

    /// Reading hardware counters drains the GPU, and their lock may hold its clocks. A query
    /// around each draw keeps draws from overlapping.
    pub fn disturbs_timing(&self) -> bool {
        let each_draw = self.request.boundary == Boundary::Draw && !self.counters.is_empty();
        each_draw || self.has(BackEnd::Hardware)
    }

    /// Returns the notice that names the collected counters.
    pub fn collected_notice(&self) -> CounterNotice {
        let name = |counter: &Counter| counter.name.clone();
        let summable = self.counters.iter().filter(|counter| counter.sums);
        CounterNotice {
            counters: self.counters.iter().map(name).collect(),
            summable: summable.map(name).collect(),
            boundary: Some(self.request.boundary.to_fact().into()),
            disturbs_timing: self.disturbs_timing(),
            ..CounterNotice::default()
        }
    }

    /// Returns a notice for each reason for which counters are left out.
    pub fn left_out_notices(&self) -> impl Iterator<Item = CounterNotice> {
        self.left_out
            .iter()
            .map(|(reason, names)| reason.notice(names.clone()))
    }
}
