//! Runs the program again for each further pass of counters.

use anyhow::{Context, Result};
use prost::Message;

use super::join::{Coverage, Join, refusals};
use super::passes::Passes;
use super::recording::{Ending, Recording, Run};
use crate::output::Output;
use crate::say;

pub struct Reruns<'a, 'b> {
    pub recording: &'a mut Recording<'b>,
    pub passes: Passes,
}

impl Reruns<'_, '_> {
    /// Replaces the first run's `output` by the joined trace. A later run's status and failure
    /// become those of `first`. Whatever fails, the first run's trace is kept.
    pub async fn complete(mut self, first: &mut Run, output: &mut Output) {
        let runs = match self.join_later_runs(first, output).await {
            Ok(runs) => runs,
            Err(error) => {
                first.written = Err(error).context("the trace has only the first pass");
                1
            }
        };
        if !first.processes.is_empty() {
            self.passes.say_what_is_left_out(runs);
        }
        // A trace that cannot be read is reported when it is saved.
        let refusals = output.file().and_then(refusals).unwrap_or_default();
        refusals.iter().for_each(say);
    }

    /// Returns the number of runs that `output` now holds.
    async fn join_later_runs(&mut self, first: &mut Run, output: &mut Output) -> Result<usize> {
        let is_empty = output.file()?.metadata()?.len() == 0;
        if self.passes.runs() <= 1 || !invites_another(first) || is_empty {
            return Ok(1);
        }
        let mut join = Join::new(output.file()?)?;
        self.passes.keep_devices(&join.gpu_ids());
        let (mut runs, all) = (1, self.passes.runs());
        while runs < all && invites_another(first) {
            let pass = runs + 1;
            say(format_args!(
                "running the program again, for pass {pass} of {all}"
            ));
            let mut scratch = output.another()?;
            let run = self.recording.run(&mut scratch, Some(pass)).await?;
            (first.code, first.ending, first.written) = (run.code, run.ending, run.written);
            first.facts.merge(&run.facts.encode_to_vec()[..])?;
            if scratch.file()?.metadata()?.len() == 0 {
                say(format_args!("run {pass} recorded nothing"));
                break;
            }
            for difference in join.add(scratch.file()?, pass)? {
                say(format_args!(
                    "run {pass} differs from the first: {difference}"
                ));
            }
            runs = pass;
        }
        if runs > 1 {
            let (wanted, left_out) = (self.passes.left_out(1), self.passes.left_out(runs));
            let coverage = Coverage {
                devices: self.passes.devices(),
                added: wanted.difference(&left_out).copied().collect(),
                left_out: left_out.into_iter().collect(),
            };
            let joined = output.another()?;
            join.write(output.file()?, joined.file()?, &coverage)?;
            *output = joined;
        }
        Ok(runs)
    }
}

fn invites_another(run: &Run) -> bool {
    !run.failed() && !matches!(run.ending, Ending::Signal(_))
}
