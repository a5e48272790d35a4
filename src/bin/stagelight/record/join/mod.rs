//! Gives the stages of the first run the values that later runs have for the same stages.
//!
//! Two stages are the same if they are at the same position on the same queue of the same process,
//! and their submissions and all earlier ones look alike. After the first difference nothing is
//! joined, because a stage that merely looks alike may be another frame's.

mod index;
mod notice;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::mem;

use anyhow::Result;
use stagelight_analysis::text::count;
use stagelight_format::trace_names::{self, SEPARATOR};
use stagelight_protos::facts::CounterNotice;

use index::{Index, Process, Stage, Track};
pub use notice::refusals;
pub use write::Coverage;

pub struct Join {
    first: Index,
    /// The later runs say that they left out these counters, though they were in their pass.
    later_refusals: Vec<CounterNotice>,
}

/// In the first run and in the later one, frames may hold other work from this time on.
type Divergence = [u64; 2];

/// Holds what is known and found while one later run is joined.
struct LaterRun {
    pass: usize,
    /// Where stages are missing, positions do not count alike, but the ids of submissions still do.
    compares_submission_ids: bool,
    differences: Vec<String>,
}

impl Join {
    pub fn new(first: File) -> Result<Self> {
        let mut first = Index::read(first, false)?;
        // The first run's own gaps stay where they are, so these lists hold only additions.
        for process in first.processes.values_mut() {
            process.gaps.clear();
        }
        Ok(Self {
            first,
            later_refusals: Vec::new(),
        })
    }

    /// Returns the GPUs that did work in the first run.
    pub fn gpu_ids(&self) -> BTreeSet<i32> {
        self.first.tracks().map(|track| track.gpu_id).collect()
    }

    /// Returns a sentence for each way in which this run differs from the first.
    pub fn add(&mut self, trace: File, pass: usize) -> Result<Vec<String>> {
        let mut later = Index::read(trace, true)?;
        let mut run = LaterRun {
            pass,
            compares_submission_ids: self.first.has_holes || later.has_holes,
            differences: Vec::new(),
        };
        let mut later_groups = processes_by_name(&mut later);
        for (name, originals) in processes_by_name(&mut self.first) {
            let mut repeats = later_groups.remove(&name).unwrap_or_default();
            if let Some(obstacle) = obstacle_to_pairing(&name, &originals, &repeats) {
                run.differences.push(obstacle);
                repeats.clear();
            }
            let mut repeats = repeats.into_iter();
            for original in originals {
                run.join_process(original, repeats.next());
            }
        }
        for name in later_groups.into_keys() {
            run.differences
                .push(format!("{name} did work only in this run"));
        }
        for notice in later.notices {
            let is_refusal = notice.left_out.is_some() && !notice::is_of_other_passes(&notice);
            let mut known = self.first.notices.iter().chain(&self.later_refusals);
            if is_refusal && !known.any(|known| *known == notice) {
                self.later_refusals.push(notice);
            }
        }
        Ok(run.differences)
    }
}

fn processes_by_name(index: &mut Index) -> BTreeMap<String, Vec<&mut Process>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for process in index.processes.values_mut() {
        groups
            .entry(process.name.clone())
            .or_default()
            .push(process);
    }
    groups
}

/// Says why the processes of one name cannot be paired in the order in which they started.
fn obstacle_to_pairing(
    name: &str,
    originals: &[&mut Process],
    repeats: &[&mut Process],
) -> Option<String> {
    let (expected, found) = (originals.len(), repeats.len());
    if expected != found {
        return Some(format!(
            "{found} processes named {name} did work, not {expected}"
        ));
    }
    (overlap(originals) || overlap(repeats))
        .then(|| format!("processes named {name} ran at the same time, and cannot be told apart"))
}

fn overlap(processes: &[&mut Process]) -> bool {
    let times: Vec<_> = processes.iter().map(|process| process.time()).collect();
    times.windows(2).any(|pair| pair[1].start < pair[0].end)
}

impl LaterRun {
    /// Without a `repeat` of the process, its stages only count as unjoined.
    fn join_process(&mut self, original: &mut Process, repeat: Option<&mut Process>) {
        let was_repeated = repeat.is_some();
        let repeat = repeat.map(mem::take).unwrap_or_default();
        let mut repeated_tracks = Vec::from_iter(repeat.tracks.into_values());
        let mut tracks = Vec::from_iter(original.tracks.values_mut());
        // Frames come last, because they hold the queues' work.
        tracks.sort_by_key(|track| track.holds_frames);

        let mut divergence = [u64::MAX; 2];
        for repeated in &repeated_tracks {
            if tracks
                .iter()
                .all(|track| track.identity != repeated.identity)
            {
                let name = name_without_pid(repeated);
                self.differences
                    .push(format!("{name} has stages only in this run"));
                divergence[1] = divergence[1].min(repeated.stages[0].time.start);
            }
        }

        let mut unjoined = 0;
        for track in tracks {
            let position = repeated_tracks
                .iter()
                .position(|repeated| repeated.identity == track.identity);
            let mut repeated =
                position.map_or_else(Vec::new, |at| repeated_tracks.remove(at).stages);
            let same = if track.holds_frames {
                same_frames(&track.stages, &repeated, divergence)
            } else {
                same_work(
                    &track.stages,
                    &repeated,
                    self.compares_submission_ids,
                    &mut divergence,
                )
            };
            for (stage, repeated) in track.stages.iter_mut().zip(&mut repeated).take(same) {
                stage.values.append(&mut repeated.values);
            }
            unjoined += track.stages[same..]
                .iter()
                .filter(|stage| stage.has_values)
                .count();
            if was_repeated && same < track.stages.len().max(repeated.len()) {
                self.differences
                    .push(describe_difference(track, &repeated, same));
            }
        }

        let mut gaps = repeat.gaps;
        if unjoined > 0 {
            gaps.insert("runs differ".into(), unjoined as i64);
        }
        for (cause, stages) in gaps {
            original
                .gaps
                .insert(format!("{cause} in pass {}", self.pass), stages);
        }
    }
}

fn name_without_pid(track: &Track) -> String {
    let identity = &track.identity;
    [
        &*trace_names::lane(identity),
        &identity.process,
        &identity.device,
    ]
    .join(SEPARATOR)
}

fn describe_difference(track: &Track, repeated: &[Stage], same: usize) -> String {
    let mut sentence = format!(
        "on {}, the first {same} of {} are joined; this run has {}",
        name_without_pid(track),
        count(track.stages.len() as u64, "stage"),
        repeated.len(),
    );
    let mut pairs = track.stages.iter().zip(repeated).skip(same);
    if let Some((stage, _)) = pairs.find(|(a, b)| a.fingerprint != b.fingerprint) {
        sentence += &format!(", and first differs at \"{}\"", stage.name);
    }
    sentence
}

/// Returns how many stages the two queues begin with alike, in whole submissions.
fn same_work(
    original: &[Stage],
    repeated: &[Stage],
    compares_submission_ids: bool,
    divergence: &mut Divergence,
) -> usize {
    let alike = |(a, b): (&Stage, &Stage)| {
        a.fingerprint == b.fingerprint && (!compares_submission_ids || a.submission == b.submission)
    };
    let [submissions, repeated_submissions] =
        [original, repeated].map(|stages| stages.chunk_by(|a, b| a.submission == b.submission));
    let same = submissions
        .zip(repeated_submissions)
        .take_while(|(a, b)| a.len() == b.len() && a.iter().zip(*b).all(alike))
        .map(|(submission, _)| submission.len())
        .sum();

    let same_pairs = original.iter().zip(repeated).take(same);
    let in_same_frames = same_pairs.take_while(|(a, b)| a.frame == b.frame).count();
    for (diverges_at, stages) in divergence.iter_mut().zip([original, repeated]) {
        let starts = stages[in_same_frames..]
            .iter()
            .map(|stage| stage.time.start);
        *diverges_at = starts.fold(*diverges_at, u64::min);
    }
    same
}

/// Returns how many frames the two tracks begin with alike.
fn same_frames(original: &[Stage], repeated: &[Stage], divergence: Divergence) -> usize {
    let alike = |(a, b): &(&Stage, &Stage)| {
        let holds_same_work = a.time.end <= divergence[0] && b.time.end <= divergence[1];
        (a.fingerprint, a.frame) == (b.fingerprint, b.frame) && holds_same_work
    };
    original.iter().zip(repeated).take_while(alike).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes stages that all look alike, 10 ns each, from their submissions' ids and frames.
    fn stages(places: &[(u32, u64)]) -> Vec<Stage> {
        let stage = |(&(submission, frame), nth): (&(u32, u64), u64)| Stage {
            event_id: nth,
            name: "".into(),
            time: nth * 10..nth * 10 + 10,
            fingerprint: 0,
            submission,
            frame: Some(frame),
            has_values: true,
            values: Vec::new(),
        };
        places.iter().zip(0..).map(stage).collect()
    }

    #[test]
    fn a_lost_stage_does_not_shift_values_onto_its_lookalikes() {
        let whole = stages(&[(1, 1), (2, 1), (2, 1), (3, 1), (4, 1)]);
        let same = |other| same_work(&whole, &stages(other), true, &mut [u64::MAX; 2]);
        assert_eq!(same(&[(1, 1), (2, 1), (2, 1), (4, 1)]), 3);
        assert_eq!(same(&[(1, 1), (2, 1), (3, 1), (4, 1)]), 1);
    }

    #[test]
    fn work_that_falls_into_another_frame_is_joined_but_those_frames_are_not() {
        let own = stages(&[(1, 1), (2, 2), (3, 2), (4, 3)]);
        let other = stages(&[(1, 1), (2, 2), (3, 3), (4, 3)]);
        let mut divergence = [u64::MAX; 2];
        assert_eq!(same_work(&own, &other, false, &mut divergence), 4);
        let frames = |ends: [u64; 3]| {
            let mut frames = stages(&[(0, 1), (0, 2), (0, 3)]);
            (frames.iter_mut().zip(ends)).for_each(|(frame, end)| frame.time.end = end);
            frames
        };
        let (own, other) = (frames([10, 30, 40]), frames([10, 20, 40]));
        assert_eq!(same_frames(&own, &other, divergence), 1);
    }
}
