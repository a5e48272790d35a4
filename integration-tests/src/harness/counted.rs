//! A trace's counters as Perfetto's own trace processor sees them.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::{Finished, Lab, Running, sql};

/// A config's data source that collects `counters` at `boundary`. `more` is the rest of its
/// `gpu_counter_config`.
pub fn counter_source(counters: &[&str], boundary: &str, more: &str) -> String {
    let names = counters.iter().map(|it| format!("counter_names: {it:?} "));
    format!(
        r#"data_sources {{ config {{ name: "gpu.counters" legacy_config: "counter_boundary={boundary}"
           gpu_counter_config {{ {} {more} }} }} }}"#,
        String::from_iter(names)
    )
}

#[derive(Debug, Deserialize)]
pub struct Value {
    pub start: u64,
    pub end: u64,
    pub stage: String,
    pub kind: String,
    pub counter: String,
    pub text: String,
}

/// A stretch of a counter track that is not 0.
#[derive(Debug, Deserialize)]
pub struct Plateau {
    pub start: u64,
    pub end: u64,
    pub track: String,
    pub unit: Option<String>,
    pub group: u32,
    pub value: f64,
}

#[derive(Debug)]
pub struct Counted {
    /// Those on slices, in the order of time.
    pub values: Vec<Value>,
    pub plateaus: Vec<Plateau>,
    /// Such as `3 mesh shader`.
    pub gaps: Vec<String>,
    /// The lines that are about counters.
    pub log: Vec<String>,
    /// The distinct annotations of our instants, such as `Counters: boundary=pass`.
    pub notices: Vec<String>,
}

const QUERIES: [&str; 6] = [
    // Perfetto turns the dot in the key of a frame's argument into `_`.
    "select * from (select s.id, s.ts as start, s.ts + s.dur as end, s.name as stage, substr(a.key, 9) as counter,
        extract_arg(s.arg_set_id, 'description') as kind, a.string_value as text
     from gpu_slice s join args a using (arg_set_id) where a.key glob 'counter.*'
     union all select s.id, s.ts, s.ts + s.dur, 'Frame', substr(a.key, 15), 'frame', a.string_value
     from slice s join args a using (arg_set_id) where s.category = 'vulkan.frame' and a.key glob 'debug.counter_*')
     order by start, id",
    "select * from (select c.ts as start, t.name as track, t.unit, c.value,
        lead(c.ts) over (partition by t.id order by c.ts, c.id) as end,
        (select min(group_id) from gpu_counter_group where track_id = t.id) as [group]
     from counter c join gpu_counter_track t on t.id = c.track_id) where value != 0 order by start",
    "select cast(sum(value) as int) || ' ' || substr(name, 25) as text from (
        select t.name, max(c.value) as value from counter c join track t on t.id = c.track_id
        where t.name glob 'stagelight no counters: *' group by t.id) group by name order by name",
    "select extract_arg(arg_set_id, 'message') as text from slice
     where extract_arg(arg_set_id, 'tag') glob 'counters *' order by ts",
    "select distinct s.name || ': ' || substr(a.key, 7) || '=' || a.string_value as text
     from slice s join args a using (arg_set_id)
     where s.category = 'vulkan.counters' and a.key glob 'debug.*' order by 1",
    "select name as text from stats where value > 0 and severity = 'error'",
];

impl Counted {
    /// The processor must find no error in it.
    #[track_caller]
    pub fn load(path: &Path) -> Self {
        let [values, plateaus, rest @ ..]: [_; 6] = sql(path, &QUERIES).try_into().unwrap();
        let [gaps, log, notices, errors]: [Vec<String>; 4] = rest.map(|rows| {
            let texts = rows.iter().map(|row| row["text"].as_str().unwrap());
            texts.map(String::from).collect()
        });
        assert_eq!(errors, [""; 0], "the trace processor found errors");
        Self {
            values: serde_json::from_value(values.into()).unwrap(),
            plateaus: serde_json::from_value(plateaus.into()).unwrap(),
            gaps,
            log,
            notices,
        }
    }

    /// A counter's values with the names of their stages, as in `shadow=3 main=18`.
    pub fn of(&self, counter: &str) -> String {
        let values = self.values.iter().filter(|it| it.counter == counter);
        Vec::from_iter(values.map(|it| format!("{}={}", it.stage, it.text))).join(" ")
    }

    /// The values on the tracks whose names start with `track`.
    pub fn on_track(&self, track: &str) -> Vec<f64> {
        let plateaus = self.plateaus.iter();
        let plateaus = plateaus.filter(|it| it.track.starts_with(track));
        plateaus.map(|it| it.value).collect()
    }

    /// Each value but 0 must be on its counter's track for just the time of its slice, and the
    /// tracks must show nothing else.
    #[track_caller]
    pub fn assert_tracks_match_slices(&self) {
        let mut balance: BTreeMap<_, i32> = BTreeMap::new();
        for it in self.values.iter().filter(|it| it.text != "0") {
            let bits = it.text.parse::<f64>().unwrap().to_bits();
            *balance
                .entry((it.start, it.end, &*it.counter, bits))
                .or_default() += 1;
        }
        for it in &self.plateaus {
            let counter = it.track.split(" · ").next().unwrap();
            *balance
                .entry((it.start, it.end, counter, it.value.to_bits()))
                .or_default() -= 1;
        }
        balance.retain(|_, surplus| *surplus != 0);
        assert_eq!(balance, BTreeMap::new(), "{self:#?}");
    }
}

impl Lab {
    /// Records stages and `source`, a [`counter_source`], of a program that must succeed.
    #[track_caller]
    pub fn counted(&self, source: &str, flags: &[&str], program: &[&str]) -> (Finished, Counted) {
        std::fs::write(self.path("counters.pbtxt"), super::config("") + source).unwrap();
        let flags = [&["-c", "counters.pbtxt"], flags].concat();
        let run = Running::start(self.record(&flags, program)).finish_cleanly();
        let counted = Counted::load(&self.path("trace.pftrace"));
        counted.assert_tracks_match_slices();
        (run, counted)
    }
}
