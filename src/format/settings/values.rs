//! The value of every option. The table in `options.rs` says what each one means.

use std::time::Duration;

use arrayvec::ArrayString;
use tracing::level_filters::LevelFilter;

use super::FrameLimit;
use crate::level::{Boundary, Level};
use crate::limits;

/// The value of every option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    pub level: Level,
    pub details: bool,
    pub always_instrument: bool,
    pub wait_for_session: Duration,
    pub verbose: bool,
    pub frames: bool,
    pub frame_label: ArrayString<{ limits::NAME_BYTES }>,
    pub slow_frame: FrameLimit,
    pub vsync: bool,
    pub vsync_any_driver: bool,
    pub calls: bool,
    pub compiles: bool,
    pub memory: bool,
    pub telemetry: bool,
    pub log: bool,
    /// The option `log` sets this when its value is a level, and not a switch.
    pub log_level: LevelFilter,
    pub debug_utils: bool,
    pub hang_timeout: Duration,
    pub hang_markers: bool,
    pub counter_boundary: Boundary,
    /// Counter passes are counted from 1.
    pub counter_pass: u32,
    pub counter_features: bool,
    pub shader_stats: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            level: Level::Pass,
            details: true,
            always_instrument: false,
            wait_for_session: Duration::ZERO,
            verbose: false,
            frames: true,
            frame_label: ArrayString::new(),
            slow_frame: FrameLimit::Off,
            vsync: true,
            vsync_any_driver: false,
            calls: true,
            compiles: true,
            memory: true,
            telemetry: true,
            log: true,
            log_level: LevelFilter::OFF,
            debug_utils: false,
            hang_timeout: Duration::from_secs(5),
            hang_markers: false,
            counter_boundary: Boundary::Pass,
            counter_pass: 1,
            counter_features: true,
            shader_stats: false,
        }
    }
}

impl Settings {
    /// Returns how much of our own diagnostics the user wants to see on stderr.
    pub fn diagnostics(&self) -> LevelFilter {
        if self.verbose {
            self.log_level.max(LevelFilter::DEBUG)
        } else {
            self.log_level
        }
    }
}
