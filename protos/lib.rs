//! The messages of the schemas beside this file, and the values of their fields that several readers need.

pub mod events {
    include!(concat!(env!("OUT_DIR"), "/events.rs"));
}

pub mod perfetto {
    include!(concat!(env!("OUT_DIR"), "/perfetto.rs"));
}

pub mod producer_port {
    include!(concat!(env!("OUT_DIR"), "/producer_port.rs"));
}

pub mod rewrite {
    include!(concat!(env!("OUT_DIR"), "/rewrite.rs"));
}

pub mod stagelight {
    include!(concat!(env!("OUT_DIR"), "/stagelight.rs"));
}

/// An encoded `FileDescriptorSet` of them all, for reading text configs.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The one field of a trace file, which repeats for each packet.
pub const PACKET_FIELD: u32 = 1;
/// Perfetto's times are signed, so larger ones are no times.
pub const LATEST_TIME: u64 = i64::MAX as u64;

/// The bits of a packet's `sequence_flags`.
pub mod sequence_flags {
    pub const STATE_CLEARED: u32 = 1;
    pub const NEEDS_STATE: u32 = 2;
}

/// The values of a track event's `type`.
pub mod event_type {
    pub const SLICE_BEGIN: u32 = 1;
    pub const SLICE_END: u32 = 2;
    pub const INSTANT: u32 = 3;
    pub const COUNTER: u32 = 4;
}
