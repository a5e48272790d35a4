//! Every call that the layer makes to the kernel or the C library, behind safe functions.
//!
//! This module decides nothing: [`host`](crate::host) says when and why each call is made. A port
//! to another system starts here.

pub mod clocks;
pub mod descriptors;
pub mod exit;
pub mod libraries;
pub mod process;
pub mod socket;
pub mod stdio;
pub mod threads;
