//! Gives the stages of the first run the values that later runs have for the same stages.
//!
//! Two stages are the same if they are at the same place on the same queue of the same process,
//! and their submissions and all earlier ones look alike. After the first difference nothing is
//! joined, because a stage that merely looks alike may be another frame's.

mod index;
mod notice;
mod write;

use std::collections::BTreeMap;
use std::fs::File;

use anyhow::Result;
use stagelight_analysis::text::count;

use index::{Index, Process, Stage, Track};
use notice::Notice;
pub use notice::refusals;
pub use write::Coverage;

pub struct Join {
    pub first: Index,
    /// What the later runs say that they left out, though it was in their pass.
    notices: Vec<Notice>,
}

/// In each of two runs, the time from which frames may hold other work.
type Doubt = [u64; 2];

impl Join {
    pub fn new(first: File) -> Result<Self> {
        let mut first = Index::read(first, false)?;
        // The first run's own stay where they are, so these are to hold only additions.
        first.processes.values_mut().for_each(|it| it.gaps.clear());
        Ok(Self {
            first,
            notices: Vec::new(),
        })
    }

    /// Returns a sentence for each way in which this run differs from the first.
    pub fn add(&mut self, trace: File, pass: usize) -> Result<Vec<String>> {
        let mut later = Index::read(trace, true)?;
        // Where stages are missing, places do not count alike, but submissions' ids still do.
        let by_id = self.first.has_holes || later.has_holes;
        let mut differences = Vec::new();
        let mut others = by_name(later.processes.values_mut(), |it| it.name.clone());
        for (name, mut own) in by_name(self.first.processes.values_mut(), |it| it.name.clone()) {
            let mut other = others.remove(&name).unwrap_or_default();
            let obstacle = match (own.len(), other.len()) {
                (a, b) if a != b => Some(format!("{b} processes named {name} did work, not {a}")),
                _ if overlap(&own) || overlap(&other) => Some(format!(
                    "processes named {name} ran at the same time, and cannot be told apart"
                )),
                _ => None,
            };
            if let Some(obstacle) = obstacle {
                differences.push(obstacle);
                other.clear();
            }
            let mut other = other.into_iter();
            for own in &mut own {
                join_process(own, other.next(), (pass, by_id), &mut differences);
            }
        }
        let strangers = others.keys();
        differences.extend(strangers.map(|name| format!("{name} did work only in this run")));
        let left_out = |it: &Notice| it.reason.is_some() && !it.is_of_other_passes();
        let notices = later.notices.into_iter().filter(left_out);
        let known = |it: &Notice| self.first.notices.contains(it) || self.notices.contains(it);
        let new: Vec<_> = notices.filter(|it| !known(it)).collect();
        self.notices.extend(new);
        Ok(differences)
    }
}

fn by_name<T>(
    items: impl Iterator<Item = T>,
    name: impl Fn(&T) -> String,
) -> BTreeMap<String, Vec<T>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    items.for_each(|it| groups.entry(name(&it)).or_default().push(it));
    groups
}

fn overlap(processes: &[&mut Process]) -> bool {
    let times: Vec<_> = processes.iter().map(|it| it.time()).collect();
    times.windows(2).any(|pair| pair[1].start < pair[0].end)
}

/// Takes the tracks out of a process, each with a name that is the same in every run.
fn named_tracks(process: &mut Process) -> Vec<(String, u64, Track)> {
    let tracks = std::mem::take(&mut process.tracks).into_iter();
    let named = tracks.map(|(id, track)| (process.stable_name(&track), id, track));
    named.collect()
}

/// Without `other`, the stages only count as unjoined.
fn join_process(
    own: &mut Process,
    mut other: Option<&mut Process>,
    (pass, by_id): (usize, bool),
    differences: &mut Vec<String>,
) {
    let mut tracks = named_tracks(own);
    let mut others = other.as_deref_mut().map(named_tracks).unwrap_or_default();
    // Frames come last, because they hold the queues' work.
    tracks.sort_by_key(|it| it.2.holds_frames);
    let mut doubt = [u64::MAX; 2];
    let is_new = |name: &String| tracks.iter().all(|it| it.0 != *name);
    for (name, _, track) in others.iter().filter(|it| is_new(&it.0)) {
        differences.push(format!("{name} has stages only in this run"));
        doubt[1] = doubt[1].min(track.stages[0].time.start);
    }

    let mut unjoined = 0;
    for (name, id, mut track) in tracks {
        let counterpart = others.iter().position(|it| it.0 == name);
        let mut theirs = counterpart.map_or_else(Vec::new, |at| others.remove(at).2.stages);
        let same = match track.holds_frames {
            true => same_frames(&track.stages, &theirs, doubt),
            false => same_work(&track.stages, &theirs, by_id, &mut doubt),
        };
        for (stage, theirs) in track.stages.iter_mut().zip(&mut theirs).take(same) {
            stage.values.append(&mut theirs.values);
        }
        unjoined += track.stages[same..]
            .iter()
            .filter(|it| it.has_values)
            .count();
        if other.is_some() && same < track.stages.len().max(theirs.len()) {
            let stages = count(track.stages.len() as u64, "stage");
            let mut pairs = track.stages.iter().zip(&theirs).skip(same);
            let unlike = pairs.find(|(a, b)| a.looks != b.looks);
            let unlike = unlike.map(|(it, _)| format!(", and first differs at \"{}\"", it.name));
            differences.push(format!(
                "on {name}, the first {same} of {stages} are joined; this run has {}{}",
                theirs.len(),
                unlike.unwrap_or_default()
            ));
        }
        own.tracks.insert(id, track);
    }
    let mut gaps = other
        .map(|it| std::mem::take(&mut it.gaps))
        .unwrap_or_default();
    gaps.extend((unjoined > 0).then(|| ("runs differ".into(), unjoined as i64)));
    let in_pass = |(cause, stages)| (format!("{cause} in pass {pass}"), stages);
    own.gaps.extend(gaps.into_iter().map(in_pass));
}

/// How many stages the two queues begin with alike, in whole submissions.
fn same_work(own: &[Stage], other: &[Stage], by_id: bool, doubt: &mut Doubt) -> usize {
    let alike =
        |(a, b): (&Stage, &Stage)| a.looks == b.looks && (!by_id || a.submission == b.submission);
    let [submissions, others] =
        [own, other].map(|it| it.chunk_by(|a, b| a.submission == b.submission));
    let same = (submissions.zip(others))
        .take_while(|(a, b)| a.len() == b.len() && a.iter().zip(*b).all(alike));
    let same = same.map(|(submission, _)| submission.len()).sum();

    let framed_alike = own.iter().zip(other).take(same);
    let framed_alike = framed_alike.take_while(|(a, b)| a.frame == b.frame).count();
    for (doubt, stages) in doubt.iter_mut().zip([own, other]) {
        let starts = stages[framed_alike..].iter().map(|it| it.time.start);
        *doubt = starts.fold(*doubt, u64::min);
    }
    same
}

fn same_frames(own: &[Stage], other: &[Stage], doubt: Doubt) -> usize {
    let same = |(a, b): &(&Stage, &Stage)| {
        let before_doubt = a.time.end <= doubt[0] && b.time.end <= doubt[1];
        (a.looks, a.frame) == (b.looks, b.frame) && before_doubt
    };
    own.iter().zip(other).take_while(same).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stages that all look alike, 10 ns each, from their submissions' ids and frames.
    fn stages(places: &[(u32, u64)]) -> Vec<Stage> {
        let stage = |(&(submission, frame), nth): (&(u32, u64), u64)| Stage {
            event_id: nth,
            name: "".into(),
            time: nth * 10..nth * 10 + 10,
            looks: 0,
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
        let mut doubt = [u64::MAX; 2];
        assert_eq!(same_work(&own, &other, false, &mut doubt), 4);
        let frames = |ends: [u64; 3]| {
            let mut frames = stages(&[(0, 1), (0, 2), (0, 3)]);
            (frames.iter_mut().zip(ends)).for_each(|(frame, end)| frame.time.end = end);
            frames
        };
        let (own, other) = (frames([10, 30, 40]), frames([10, 20, 40]));
        assert_eq!(same_frames(&own, &other, doubt), 1);
    }
}
