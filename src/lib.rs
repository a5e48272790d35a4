//! Stagelight.
