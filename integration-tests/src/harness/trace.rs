//! A trace as Perfetto's own trace processor sees it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::sql;

#[derive(Clone, Debug, Deserialize)]
pub struct Slice {
    pub start: u64,
    pub end: u64,
    pub name: String,
    pub kind: String,
    pub track: String,
    pub pid: u32,
    pub submission: u32,
    pub command_buffer: u64,
    pub render_pass: u64,
    /// The text arguments, such as `groups` or `bytes`.
    #[serde(skip)]
    pub details: BTreeMap<String, String>,
    arguments: u32,
}

impl Slice {
    pub fn duration(&self) -> u64 {
        self.end - self.start
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Submit {
    pub time: u64,
    pub submission: u32,
    pub pid: u32,
    pub tid: u32,
}

#[derive(Debug)]
pub struct Trace {
    pub path: PathBuf,
    /// By start, and then in the order in which they were written.
    pub slices: Vec<Slice>,
    /// These are in the same order, and are not among `slices`.
    pub frames: Vec<Slice>,
    pub submits: Vec<Submit>,
    /// Each of our counters' highest value, summed over processes, without `stagelight `.
    pub counters: BTreeMap<String, u64>,
    /// The processor's statistics that are errors or data loss.
    pub errors: BTreeMap<String, u64>,
}

const QUERIES: [&str; 6] = [
    "select s.ts as start, s.ts + s.dur as end, s.name, t.name as track, p.pid,
        extract_arg(s.arg_set_id, 'description') as kind, s.submission_id & 0xffffffff as submission,
        s.command_buffer, s.render_pass, s.arg_set_id as arguments
     from gpu_slice s join track t on t.id = s.track_id
     join process p on p.upid = extract_arg(s.arg_set_id, 'upid')
     where t.name not in ('Vulkan Events', 'GPU Log') order by s.ts, s.id",
    "select s.ts as start, s.ts + s.dur as end, s.name, t.name as track, p.pid, 'frame' as kind,
        0 as submission, 0 as command_buffer, 0 as render_pass, s.arg_set_id as arguments
     from slice s join process_track t on t.id = s.track_id join process p using (upid)
     where s.category = 'vulkan.frame' order by s.ts, s.id",
    "select arg_set_id, key, string_value from args
     where string_value is not null and key not in ('description', 'command_buffer_name', 'render_pass_name')
        and arg_set_id in (select arg_set_id from gpu_slice)
     union all select arg_set_id, replace(substr(key, 7), 'counter_', 'counter.'), display_value from args
     where key glob 'debug.*' and arg_set_id in (select arg_set_id from slice where category = 'vulkan.frame')",
    "select ts as time, extract_arg(arg_set_id, 'submission_id') & 0xffffffff as submission,
        extract_arg(arg_set_id, 'pid') as pid, extract_arg(arg_set_id, 'tid') as tid
     from gpu_slice where name = 'vkQueueSubmit' order by ts",
    "select substr(name, 12) as name, cast(sum(value) as int) as value from (
        select t.name, max(c.value) as value from counter c join track t on t.id = c.track_id
        where t.name like 'stagelight %' group by t.id) group by name",
    // Perfetto v52 takes packets that it skips for no fault.
    "select name, value from stats where value > 0
     and (severity != 'info' or name = 'tokenizer_skipped_packets')",
];

impl Trace {
    /// The processor must find no error in it.
    #[track_caller]
    pub fn load(path: &Path) -> Self {
        let trace = Self::load_with_errors(path);
        assert_eq!(
            trace.errors,
            BTreeMap::new(),
            "the trace processor found errors"
        );
        trace
    }

    #[track_caller]
    pub fn load_with_errors(path: &Path) -> Self {
        let [slices, frames, details, submits, counters, errors] =
            sql(path, &QUERIES).try_into().unwrap();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let totals = |rows: Vec<Value>| {
            rows.iter()
                .map(|row| (text(&row["name"]), row["value"].as_u64().unwrap()))
                .collect()
        };
        let mut by_set: BTreeMap<u64, BTreeMap<_, _>> = BTreeMap::new();
        for row in details {
            let set = by_set
                .entry(row["arg_set_id"].as_u64().unwrap())
                .or_default();
            set.insert(text(&row["key"]), text(&row["string_value"]));
        }
        let mut slices: Vec<Slice> =
            serde_json::from_value([slices, frames].concat().into()).unwrap();
        for slice in &mut slices {
            slice.details = by_set
                .get(&slice.arguments.into())
                .cloned()
                .unwrap_or_default();
        }
        let (frames, slices) = slices.into_iter().partition(|it| it.kind == "frame");
        Self {
            path: path.into(),
            slices,
            frames,
            submits: serde_json::from_value(submits.into()).unwrap(),
            counters: totals(counters),
            errors: totals(errors),
        }
    }

    pub fn named(&self, name: &str) -> Vec<&Slice> {
        self.slices
            .iter()
            .filter(|slice| slice.name == name)
            .collect()
    }

    #[track_caller]
    pub fn only(&self, name: &str) -> &Slice {
        match self.named(name)[..] {
            [slice] => slice,
            ref all => panic!(
                "{} slices are named {name:?} in {}",
                all.len(),
                self.outline()
            ),
        }
    }

    /// The number of slices of each kind.
    pub fn kinds(&self) -> Vec<(&str, usize)> {
        let mut kinds = BTreeMap::new();
        for slice in &self.slices {
            *kinds.entry(slice.kind.as_str()).or_default() += 1;
        }
        kinds.into_iter().collect()
    }

    /// The counters of lost and untimed stages, such as `("lost: out of memory", 3)`.
    pub fn missing(&self) -> Vec<(&str, u64)> {
        let causes = self.counters.iter().filter(|(name, _)| name.contains(": "));
        causes
            .map(|(name, &count)| (name.as_str(), count))
            .collect()
    }

    /// Nesting by containment, as in `frame(shadow main(draw))`, with ` | ` between tracks.
    /// A slice without duration that stands where another ends counts as inside it.
    pub fn outline(&self) -> String {
        fn level(slices: &mut &[&Slice], parent: Option<&Slice>) -> String {
            let mut names = Vec::new();
            while let [slice, rest @ ..] = *slices
                && parent.is_none_or(|parent| parent.contains(slice))
            {
                *slices = rest;
                names.push(match level(slices, Some(slice)).as_str() {
                    "" => slice.name.clone(),
                    inner => format!("{}({inner})", slice.name),
                });
            }
            names.join(" ")
        }
        let mut tracks: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for slice in &self.slices {
            // So that a queue comes before its labels.
            tracks
                .entry(slice.track.replace(" ·", "\0"))
                .or_default()
                .push(slice);
        }
        let outlines: Vec<_> = tracks
            .values()
            .map(|slices| level(&mut &slices[..], None))
            .collect();
        outlines.join(" | ")
    }
}
