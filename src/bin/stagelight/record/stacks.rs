//! `record --stacks`: samples of the program's stacks, which join the trace as one more process's.

use std::time::Duration;

use anyhow::{Result, anyhow};
use stagelight_stacks::{Refusal, Sampler};
use tokio::sync::mpsc;

use super::wire::SERVICE_SEQUENCE;

/// The samples go by this index, which no process that loads the layer reaches.
pub const PROCESS: u32 = 0xff_fffe;
const SEQUENCE: u32 = SERVICE_SEQUENCE + 1;
/// A prime does not keep step with a program's own rhythm.
const USUAL_RATE: u32 = 499;

#[derive(clap::Args)]
#[command(next_help_heading = "Stacks")]
#[group(id = "stack sampling")]
pub struct Arguments {
    /// Sample the stacks of the program's threads, and note where they are blocked
    #[arg(long)]
    pub stacks: bool,
    /// So many samples for each second that a thread runs
    #[arg(long, value_name = "HZ", default_value_t = USUAL_RATE, requires = "stacks")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=10_000))]
    stack_rate: u32,
}

fn explain(refusal: Refusal) -> anyhow::Error {
    anyhow!("cannot sample stacks: {refusal} ({})", refusal.remedy())
}

impl Arguments {
    /// Fails, before anything has started, if the kernel would refuse.
    pub fn check(&self) -> Result<()> {
        if self.stacks {
            Sampler::check().map_err(explain)?;
        }
        Ok(())
    }

    /// Samples whatever this thread starts from now on, if the user has asked for it.
    pub fn start(&self) -> Result<Samples> {
        let (sender, packets) = mpsc::channel(8);
        let period = Duration::from_secs(1) / self.stack_rate;
        let deliver = move |framed| _ = sender.blocking_send(framed);
        let sampler = self
            .stacks
            .then(|| Sampler::start(period, SEQUENCE, deliver));
        Ok(Samples {
            sampler: sampler.transpose().map_err(explain)?,
            packets,
        })
    }
}

/// Gives the packets of the samples. The default has none.
pub struct Samples {
    sampler: Option<Sampler>,
    packets: mpsc::Receiver<Vec<u8>>,
}

impl Default for Samples {
    fn default() -> Self {
        Self {
            sampler: None,
            packets: mpsc::channel(1).1,
        }
    }
}

impl Samples {
    /// Returns `None` once sampling has stopped and all packets are out. It may be cancelled.
    pub async fn next(&mut self) -> Option<Vec<u8>> {
        self.packets.recv().await
    }

    pub fn stop(&mut self) {
        self.sampler = None;
    }
}
