//! Compares the trees of two builds, and gives each change to the deepest stage that explains it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use stagelight_format::shaders::ShortHash;

use super::measure::{Execution, Meter};
use super::noise::{Change, Method};
use super::series::Series;
use super::stages::{StageChange, Stages};
use crate::groups::Groups;
use crate::select::Selection;
use crate::trace::{StageName, Trace};
use crate::tree::{MOST_NAMES, Tree, depth_first};

/// Descendants explain a change if theirs add up to this share of it.
const EXPLAINING_SHARE: f64 = 2.0 / 3.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Branches {
    /// A stage is known by the steps that lead to it from the top.
    by_path: BTreeMap<Vec<Step>, Branch>,
    /// Each run would take other names together, which would then seem new or vanished.
    has_too_many_names: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    /// The name has no hash, so that it stays the same when its shader changes.
    stage: StageName,
    pipeline: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Branch {
    series: Series,
    /// The stage runs the pipelines with these hashes, or has drawn with them.
    pipelines: BTreeSet<String>,
}

/// Says how a stage within one chain of labels and passes has changed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TreeChange {
    /// The row's parent is the last row before it with a lower depth. The top has the depth 0.
    pub depth: usize,
    /// The stage has changed in this way.
    #[serde(flatten)]
    pub change: StageChange,
    /// The stage runs the pipeline with this hash. It is the new one, if the shaders have changed.
    pub pipeline: Option<String>,
    /// The change is told by other rows: by those below, or by a parent that is new or has vanished.
    pub explained: bool,
    /// In the new runs, the stage runs the pipelines with these hashes, or has drawn with them.
    pub pipelines: Vec<String>,
}

impl TreeChange {
    /// Tells whether this is the row that tells of a change.
    pub fn is_news(&self) -> bool {
        self.change.change != Change::WithinNoise && !self.explained && !self.change.too_small
    }
}

/// Adds one run. The queues are taken together, as they are for stages of one name.
pub fn add_run(branches: &mut Branches, trace: &Trace, selection: &Selection, meter: &Meter) {
    if trace.names().len() > MOST_NAMES {
        branches.has_too_many_names = true;
        return;
    }
    let mut tree = Tree::new(trace);
    let mut details = BTreeSet::new();
    let mut last_detail = Vec::new();
    let mut nodes_of_queues = Vec::new();
    for (index, queue) in (0..)
        .zip(trace.queues())
        .filter(|(_, queue)| selection.takes_queue(queue))
    {
        let mut executions = Vec::new();
        tree.add(selection, queue, |node, stage| {
            executions.push((node, Execution::of(index, stage)));
            last_detail.resize(last_detail.len().max(node as usize + 1), 0);
            if std::mem::replace(&mut last_detail[node as usize], stage.detail) != { stage.detail }
            {
                details.insert((node, stage.detail));
            }
        });
        nodes_of_queues.push(executions);
    }
    let groups = Groups::new(tree.nodes().len(), || {
        nodes_of_queues.iter().flatten().copied()
    });
    drop(nodes_of_queues);

    let short = |&hash: &u64| (hash != 0).then(|| ShortHash(hash).to_string());
    let mut paths = Vec::<Vec<Step>>::new();
    let mut of_this_run = BTreeMap::<Vec<Step>, Vec<u32>>::new();
    for (index, node) in (0..).zip(tree.nodes()) {
        let mut path = node
            .parent
            .map_or(Vec::new(), |parent| paths[parent as usize].clone());
        let (mut stage, pipeline) = (node.name(trace), short(&node.pipeline));
        // A trace of the first release has a kernel's hash in its name alone.
        let hash_in_name = stage.name[stage.stem().len()..].trim_start().to_owned();
        let pipeline = pipeline.or((!hash_in_name.is_empty()).then_some(hash_in_name));
        stage.name.truncate(stage.stem().len());
        path.push(Step { stage, pipeline });
        of_this_run.entry(path.clone()).or_default().push(index);
        paths.push(path);
    }
    for (path, nodes) in of_this_run {
        let executions = nodes.iter().flat_map(|&node| groups.get(node));
        let branch = branches.by_path.entry(path).or_default();
        meter.add_run(&mut branch.series, executions.copied().collect());
        for &(_, detail) in nodes
            .iter()
            .flat_map(|&node| details.range((node, 0)..=(node, u32::MAX)))
        {
            let detail = &trace.details[detail as usize];
            let hashes = detail.drew_with.iter().chain([&detail.pipeline]);
            branch.pipelines.extend(hashes.filter_map(short));
        }
    }
}

/// Holds one stage on either side, and the path that it has on the later one.
struct Pair<'a> {
    path: &'a [Step],
    old: Option<&'a Branch>,
    new: Option<&'a Branch>,
}

fn sides<'a>(pair: &Pair<'a>) -> [Option<&'a Series>; 2] {
    [pair.old, pair.new].map(|side| side.map(|branch| &branch.series))
}

/// `pairs` gives the old hash of each new pipeline that has one.
fn match_branches<'a>(
    old: &'a Branches,
    new: &'a Branches,
    pairs: &BTreeMap<&str, &str>,
) -> BTreeMap<Vec<Step>, Pair<'a>> {
    let of_old = |(path, branch): (&'a Vec<Step>, _)| {
        (
            path.clone(),
            Pair {
                path,
                old: Some(branch),
                new: None,
            },
        )
    };
    let mut matched: BTreeMap<_, _> = old.by_path.iter().map(of_old).collect();
    let mut unmatched = Vec::new();
    for (path, branch) in &new.by_path {
        match matched.get_mut(path) {
            Some(pair) => pair.new = Some(branch),
            None => unmatched.push((path, branch)),
        }
    }
    let under = |path: &[Step], pipeline: Option<&str>| {
        let mut path = path.to_vec();
        path.last_mut()
            .into_iter()
            .for_each(|step| step.pipeline = pipeline.map(String::from));
        path
    };
    // A trace of the first release has no hash on a draw or a named dispatch.
    let without_hash = |path: &[Step]| under(path, None);
    let mut sharers = BTreeMap::<_, usize>::new();
    unmatched
        .iter()
        .for_each(|(path, _)| *sharers.entry(without_hash(path)).or_default() += 1);
    for (path, branch) in unmatched {
        let hash = path.last().and_then(|step| step.pipeline.as_deref());
        let earlier = hash
            .and_then(|hash| pairs.get(hash))
            .map(|&hash| under(path, Some(hash)));
        let plain = Some(without_hash(path)).filter(|plain| sharers[plain] == 1);
        let is_free = |key: &Vec<Step>| matched.get(key).is_some_and(|pair| pair.new.is_none());
        let key = earlier
            .into_iter()
            .chain(plain)
            .find(is_free)
            .unwrap_or_else(|| path.clone());
        let old = matched.get(&key).and_then(|pair| pair.old);
        matched.insert(
            key,
            Pair {
                path,
                old,
                new: Some(branch),
            },
        );
    }
    matched
}

/// Returns the rows so that children follow their parent, with the largest change first.
pub fn compare(stages: &Stages, pairs: &BTreeMap<&str, &str>, method: Method) -> Vec<TreeChange> {
    let (old, new) = (&stages.old.tree, &stages.new.tree);
    if old.has_too_many_names || new.has_too_many_names {
        return Vec::new();
    }
    let matched = match_branches(old, new, pairs);
    let is_judged =
        |pair: &&Pair| sides(pair).iter().all(Option::is_some) && !stages.is_too_small(sides(pair));
    let method = Method {
        family: matched.values().filter(is_judged).count(),
        ..method
    };
    let indices: BTreeMap<&[Step], u32> = matched.keys().map(Vec::as_slice).zip(0..).collect();
    let parent_of = |path: &Vec<Step>| indices.get(path.split_last()?.1).copied();
    let parents: Vec<_> = matched.keys().map(parent_of).collect();
    let row = |pair: &Pair| {
        let step = &pair.path[pair.path.len() - 1];
        TreeChange {
            depth: 0,
            change: stages.change_of(&step.stage, sides(pair), method),
            pipeline: step.pipeline.clone(),
            explained: false,
            pipelines: pair
                .new
                .iter()
                .flat_map(|branch| &branch.pipelines)
                .cloned()
                .collect(),
        }
    };
    let mut rows: Vec<_> = matched.values().map(row).collect();
    mark_explained(&mut rows, &parents);
    let order = depth_first(&parents, |row| {
        rows[row].change.total_change_ns.value.abs() as u64
    });
    order
        .into_iter()
        .map(|(row, depth)| TreeChange {
            depth,
            ..rows[row].clone()
        })
        .collect()
}

/// A parent comes before its children.
fn mark_explained(rows: &mut [TreeChange], parents: &[Option<u32>]) {
    let mut told_below = vec![0.0; rows.len()];
    for (index, &parent) in parents.iter().enumerate().rev() {
        let is_one_sided =
            |row: &TreeChange| matches!(row.change.change, Change::New | Change::Vanished);
        let own = rows[index].change.total_change_ns.value;
        rows[index].explained = match rows[index].change.change {
            Change::Slower | Change::Faster => {
                own != 0.0 && told_below[index] / own >= EXPLAINING_SHARE
            }
            Change::New | Change::Vanished => {
                parent.is_some_and(|parent| is_one_sided(&rows[parent as usize]))
            }
            Change::WithinNoise => false,
        };
        if let Some(parent) = parent {
            told_below[parent as usize] += if rows[index].is_news() {
                own
            } else {
                told_below[index]
            };
        }
    }
}
