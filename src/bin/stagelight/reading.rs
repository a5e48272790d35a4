//! The flags that say how a trace's stages and frames are to be understood, and shown.

use std::path::Path;

use anyhow::{Result, ensure};
use stagelight_analysis::{Fold, Iteration, Layout, Trace};

use crate::{say, traces};

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Identity")]
pub struct Reading {
    /// Take names as one that differ only in this part, where # is a number and * any text
    #[arg(long = "fold", value_name = "PATTERN")]
    pub folds: Vec<Fold>,
    /// In place of frames, take the work of each `submit`, or that up to each `wait`
    #[arg(long, value_name = "WHAT")]
    iteration: Option<Iteration>,
}

impl Reading {
    /// Leaves the names as they are, for rules to fold.
    pub fn read_unfolded(&self, path: &Path) -> Result<Trace> {
        let trace = traces::read(path, self.iteration)?;
        if let Some(iteration) = self.iteration {
            ensure!(
                !trace.frame_tracks().is_empty(),
                "{}: it has no timed work that ends in a {iteration}",
                path.display()
            );
        }
        Ok(trace)
    }

    pub fn read(&self, path: &Path) -> Result<Trace> {
        let mut trace = self.read_unfolded(path)?;
        for fold in trace.fold(&self.folds) {
            say(format_args!(
                "no name in {} has the part \"{fold}\"",
                path.display()
            ));
        }
        Ok(trace)
    }
}

#[derive(clap::Args)]
pub struct Table {
    /// Show one row for each name, in place of the tree
    #[arg(long)]
    flat: bool,
    /// Show this many of the largest stages
    #[arg(long, value_name = "N")]
    top: Option<usize>,
}

impl Table {
    pub fn layout(&self) -> Layout {
        let mut layout = Layout::default();
        (layout.flat, layout.top) = (self.flat, self.top);
        layout
    }
}
