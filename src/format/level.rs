//! The kinds of stage, and which of them are timed and counted.

use stagelight_protos::facts::{StageKind, counter_notice, coverage};

/// Says how much of a program's GPU work is timed. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Only primary command buffers are timed.
    Submit,
    /// Labels, secondary buffers, render passes, dispatches, transfers and other work are added.
    Pass,
    /// Each draw and barrier is added, and each secondary buffer within a render pass.
    Draw,
}

impl Level {
    pub const ALL: [Self; 3] = [Self::Submit, Self::Pass, Self::Draw];

    /// Returns the name in flags, variables and configs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Submit => "submit",
            Self::Pass => "pass",
            Self::Draw => "draw",
        }
    }

    pub fn to_fact(self) -> coverage::Level {
        match self {
            Self::Submit => coverage::Level::Submit,
            Self::Pass => coverage::Level::Pass,
            Self::Draw => coverage::Level::Draw,
        }
    }
}

impl From<coverage::Level> for Level {
    fn from(fact: coverage::Level) -> Self {
        match fact {
            coverage::Level::Submit => Self::Submit,
            coverage::Level::Pass => Self::Pass,
            coverage::Level::Draw => Self::Draw,
        }
    }
}

/// Says which stages get the values of counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Boundary {
    /// Frames get values, as do the primary command buffers that they are the sum of.
    Frame,
    /// Render passes and dispatches get values.
    Pass,
    /// Draws and dispatches get values.
    Draw,
}

impl Boundary {
    pub const ALL: [Self; 3] = [Self::Frame, Self::Pass, Self::Draw];

    /// Returns the name in flags, variables and configs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Frame => "frame",
            Self::Pass => "pass",
            Self::Draw => "draw",
        }
    }

    /// Returns the lowest level that shows the stages which get values.
    pub fn level(self) -> Level {
        match self {
            Self::Frame => Level::Submit,
            Self::Pass => Level::Pass,
            Self::Draw => Level::Draw,
        }
    }

    /// Returns the lowest level to record buffers at. Queries for counters go only into buffers
    /// that get timestamps.
    pub fn level_to_record(self) -> Level {
        self.level().max(Level::Pass)
    }

    pub fn measures(self, kind: Kind) -> bool {
        match self {
            Self::Frame => matches!(kind, Kind::Frame | Kind::CommandBuffer),
            Self::Pass => matches!(kind, Kind::RenderPass | Kind::Dispatch),
            Self::Draw => matches!(kind, Kind::Draw | Kind::Dispatch),
        }
    }

    pub fn to_fact(self) -> counter_notice::Boundary {
        match self {
            Self::Frame => counter_notice::Boundary::Frame,
            Self::Pass => counter_notice::Boundary::Pass,
            Self::Draw => counter_notice::Boundary::Draw,
        }
    }
}

impl From<counter_notice::Boundary> for Boundary {
    fn from(fact: counter_notice::Boundary) -> Self {
        match fact {
            counter_notice::Boundary::Frame => Self::Frame,
            counter_notice::Boundary::Pass => Self::Pass,
            counter_notice::Boundary::Draw => Self::Draw,
        }
    }
}

/// Says what sort of work a slice stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A command buffer ran.
    CommandBuffer,
    /// A secondary command buffer ran. Only the layer tells it apart: in a trace it is a
    /// [`Kind::CommandBuffer`].
    SecondaryBuffer,
    /// A secondary command buffer ran within a render pass. It too is a [`Kind::CommandBuffer`] in
    /// a trace.
    SecondaryInPass,
    /// The program put a debug label around some work.
    Label,
    /// A render pass, or an instance of dynamic rendering, ran.
    RenderPass,
    /// A compute shader was dispatched.
    Dispatch,
    /// Memory was copied, cleared, filled, blitted or resolved.
    Transfer,
    /// Rays were traced, or an acceleration structure was worked on.
    RayTracing,
    /// Video was decoded or encoded.
    Video,
    /// A draw command ran.
    Draw,
    /// A barrier ran.
    Barrier,
    /// Any other work has this kind, as does each stage of another producer.
    Other,
    /// A frame is not the work of a queue, so it is in no count of stages.
    Frame,
}

impl Kind {
    /// Lists the kinds that a stage in a trace can have.
    pub const OF_STAGES: [Self; 10] = [
        Self::CommandBuffer,
        Self::Label,
        Self::RenderPass,
        Self::Dispatch,
        Self::Transfer,
        Self::RayTracing,
        Self::Video,
        Self::Draw,
        Self::Barrier,
        Self::Other,
    ];

    /// Finds the kind that has this name in traces.
    pub fn named(name: &str) -> Option<Self> {
        let mut kinds = Self::OF_STAGES.into_iter().chain([Self::Frame]);
        kinds.find(|kind| kind.name() == name)
    }

    /// Returns the kind's name in traces, rules and reports.
    pub const fn name(self) -> &'static str {
        match self {
            Self::CommandBuffer | Self::SecondaryBuffer | Self::SecondaryInPass => "command_buffer",
            Self::Label => "label",
            Self::RenderPass => "render_pass",
            Self::Dispatch => "dispatch",
            Self::Transfer => "transfer",
            Self::RayTracing => "ray_tracing",
            Self::Video => "video",
            Self::Draw => "draw",
            Self::Barrier => "barrier",
            Self::Other => "other",
            Self::Frame => "frame",
        }
    }

    /// Returns the lowest level that shows this kind.
    pub const fn level(self) -> Level {
        match self {
            Self::CommandBuffer | Self::Frame => Level::Submit,
            Self::Draw | Self::Barrier | Self::SecondaryInPass => Level::Draw,
            _ => Level::Pass,
        }
    }

    /// Returns the kind as a trace stores it.
    pub fn to_fact(self) -> StageKind {
        match self {
            Self::CommandBuffer | Self::SecondaryBuffer | Self::SecondaryInPass => {
                StageKind::CommandBuffer
            }
            Self::Label => StageKind::Label,
            Self::RenderPass => StageKind::RenderPass,
            Self::Dispatch => StageKind::Dispatch,
            Self::Transfer => StageKind::Transfer,
            Self::RayTracing => StageKind::RayTracing,
            Self::Video => StageKind::Video,
            Self::Draw => StageKind::Draw,
            Self::Barrier => StageKind::Barrier,
            Self::Other => StageKind::Other,
            Self::Frame => StageKind::Frame,
        }
    }
}

impl From<StageKind> for Kind {
    fn from(fact: StageKind) -> Self {
        match fact {
            StageKind::CommandBuffer => Self::CommandBuffer,
            StageKind::Label => Self::Label,
            StageKind::RenderPass => Self::RenderPass,
            StageKind::Dispatch => Self::Dispatch,
            StageKind::Transfer => Self::Transfer,
            StageKind::RayTracing => Self::RayTracing,
            StageKind::Video => Self::Video,
            StageKind::Draw => Self::Draw,
            StageKind::Barrier => Self::Barrier,
            StageKind::Other => Self::Other,
            StageKind::Frame => Self::Frame,
        }
    }
}
