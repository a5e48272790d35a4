//! Finds the stage in which a submission is stuck.

use stagelight_format::timeline::{Kind, Stage, SubmitCall};

use super::{Assembler, Execution, Recorded};
use crate::replay::Resync;

#[derive(Debug, PartialEq, Eq)]
pub struct StuckStage {
    pub name: String,
    pub kind: Kind,
    /// Outermost first.
    pub labels: Vec<String>,
}

impl Assembler {
    /// Returns the innermost stage that has begun and not ended, if the GPU has passed `reached` of
    /// the next submission's `timestamps`.
    pub fn stuck_stage<R: Recorded>(
        &self,
        resync: [Resync; 2],
        executions: &[Execution<R>],
        reached: usize,
        timestamps: usize,
    ) -> Option<StuckStage> {
        // A rehearsal in which all that is done takes no time, and all the rest comes a moment
        // later.
        let (now, later) = (self.last_end + 1, self.last_end + 2);
        let mut times = vec![now; reached];
        times.resize(timestamps, later);
        let mut simulation = self.clone();
        let batches = [
            simulation.submission(SubmitCall::default(), resync, executions, &times, None),
            simulation.unfinished_labels(0),
        ];
        let mut open: Vec<(&Stage, &str)> = Vec::new();
        for batch in &batches {
            let stages = batch.stages.iter();
            let stages = stages.filter(|stage| stage.start <= now && stage.end == later);
            open.extend(stages.map(|stage| (stage, batch.text.get(stage.name))));
        }
        open.sort_by_key(|(stage, _)| stage.id);
        let (labels, work): (Vec<_>, Vec<_>) = open
            .into_iter()
            .partition(|(stage, _)| stage.kind == Kind::Label);
        work.last().map(|&(stage, name)| StuckStage {
            name: name.into(),
            kind: stage.kind,
            labels: labels.iter().map(|&(_, name)| name.into()).collect(),
        })
    }
}
