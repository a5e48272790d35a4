//! The messages declared in `protos/`.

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
