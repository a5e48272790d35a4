//! The messages of the schemas beside this file.
//!
//! `perfetto/trace.proto` is the only description of a trace's packets. The build derives from it
//! the whole messages in [`perfetto`], the lean views for code that must be fast, and the numbers
//! in [`fields`] for the encoder.

macro_rules! generated {
    ($($(#[$doc:meta])* $module:ident,)*) => {$(
        $(#[$doc])*
        pub mod $module {
            include!(concat!(env!("OUT_DIR"), "/", stringify!($module), ".rs"));
        }
    )*};
}

generated! {
    /// Perfetto's packets and configs, with every field that Stagelight knows.
    perfetto,
    /// What a producer and `traced` say to each other.
    producer_port,
    /// What a traced process and `stagelight record` say to each other.
    stagelight,
    /// What Stagelight's tracks, stages and instants mean.
    facts,
    /// The view that the trace reader takes of every packet, whoever wrote it.
    outline,
    /// The view that the trace reader takes of the few packets whose arguments matter.
    details,
    /// The view that the trace reader takes of the packets that hold stacks, sensors and the like.
    sampled,
    /// The view in which the trace reader looks for the first event that Perfetto shows.
    ruler,
    /// The view in which `record` follows a trace for its live line.
    progress,
    /// The view in which `record` renumbers the sequences of several processes.
    envelope,
    /// The view in which the flight recorder finds the packets that it must cut at or repeat.
    ring,
    /// The view in which `record` matches the stages of several runs.
    join,
    /// The view of slices and stages with all their arguments, which `convert` reads back.
    slices,
}

/// An enum of field numbers for each message that the packet encoder may write.
pub mod fields {
    /// A field of a protobuf message.
    pub trait Field: Copy {
        fn number(self) -> u32;
    }

    macro_rules! fields {
        ($message:ident { $($field:ident = $number:literal,)* }) => {
            #[derive(Clone, Copy, Debug)]
            pub enum $message {
                $($field = $number,)*
            }

            impl Field for $message {
                #[inline]
                fn number(self) -> u32 {
                    self as u32
                }
            }
        };
    }

    // A trace file is one message of this kind. It is never decoded whole, so no schema has it.
    fields!(Trace { Packet = 1, });

    include!(concat!(env!("OUT_DIR"), "/fields.rs"));
}

/// This encoded `FileDescriptorSet` describes all the schemas.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// A trace file has one field, which repeats for each packet.
pub const PACKET_FIELD: u32 = fields::Trace::Packet as u32;
/// Perfetto's times are signed, so a larger number is no time.
pub const LATEST_TIME: u64 = i64::MAX as u64;
/// `CLOCK_BOOTTIME` is a trace's clock unless its config names another.
pub const BOOT_CLOCK: u32 = perfetto::clock_snapshot::clock::BuiltinClocks::Boottime as u32;

/// The bits of a packet's `sequence_flags`.
pub mod sequence_flags {
    use crate::perfetto::trace_packet::SequenceFlags;

    /// The sequence forgets what it has interned, as of this packet.
    pub const STATE_CLEARED: u32 = SequenceFlags::SeqIncrementalStateCleared as u32;
    /// The packet cannot be read without what its sequence has interned.
    pub const NEEDS_STATE: u32 = SequenceFlags::SeqNeedsIncrementalState as u32;
}

impl stagelight::Frame {
    /// Puts this frame into `longest`, unless that holds a longer one.
    pub fn keep_if_longest(self, longest: &mut Option<Self>) {
        if longest.is_none_or(|other| other.duration_ns < self.duration_ns) {
            *longest = Some(self);
        }
    }
}

impl facts::Account {
    /// `cause` is empty for the subjects that have none.
    pub fn of(subject: facts::account::Subject, cause: impl Into<String>) -> Self {
        Self {
            subject: subject.into(),
            cause: cause.into(),
            coverage: None,
        }
    }
}
