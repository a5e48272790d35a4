//! Which stages get values: Perfetto's `instrumented_sampling_config`.

use std::ops::Range;

use stagelight_protos::perfetto::gpu_counter_config;

use crate::glob::Glob;

#[derive(Debug, Default)]
pub struct Sampling {
    /// `None` lets everything pass.
    names: Option<Vec<Glob>>,
    included_labels: Option<Vec<Glob>>,
    excluded_labels: Vec<Glob>,
    /// Places among the stages that pass the filters. Without any, all are taken.
    ranges: Vec<Range<u64>>,
}

impl Sampling {
    /// A bad glob is described in `errors`, and then matches only its own text.
    pub fn new(config: &gpu_counter_config::Sampling, errors: &mut Vec<String>) -> Self {
        let mut patterns = |globs: Vec<&str>| {
            let pattern = |text: &&str| {
                let glob = Glob::new(text);
                errors.extend(glob.fault().map(|fault| format!("in \"{text}\": {fault}")));
                glob
            };
            (!globs.is_empty()).then(|| globs.iter().map(pattern).collect())
        };
        let range = |range: &gpu_counter_config::Range| {
            let first = u64::from(range.skip());
            first
                ..range
                    .count
                    .map_or(u64::MAX, |count| first + u64::from(count))
        };
        let names = config.activity_name_filters.iter();
        let included = config.activity_tx_include_globs.iter();
        let excluded = config.activity_tx_exclude_globs.iter();
        Self {
            names: patterns(names.map(|filter| filter.name_glob()).collect()),
            included_labels: patterns(included.map(String::as_str).collect()),
            excluded_labels: patterns(excluded.map(String::as_str).collect()).unwrap_or_default(),
            ranges: config.activity_ranges.iter().map(range).collect(),
        }
    }

    pub fn has_filters(&self) -> bool {
        self.names.is_some() || self.included_labels.is_some() || !self.excluded_labels.is_empty()
    }

    pub fn has_ranges(&self) -> bool {
        !self.ranges.is_empty()
    }

    /// Whether a stage of this name, within these labels, passes the filters.
    pub fn admits<'a>(&self, name: &str, labels: impl Iterator<Item = &'a str> + Clone) -> bool {
        let fits = |patterns: &[Glob], text: &str| patterns.iter().any(|glob| glob.matches(text));
        let within = |patterns: &[Glob]| {
            !patterns.is_empty() && labels.clone().any(|label| fits(patterns, label))
        };
        self.names.as_deref().is_none_or(|names| fits(names, name))
            && self.included_labels.as_deref().is_none_or(within)
            && !within(&self.excluded_labels)
    }

    /// Whether the next stage that has passed the filters is taken. `seen` counts those.
    pub fn takes_next(&self, seen: &mut u64) -> bool {
        self.takes(std::mem::replace(seen, *seen + 1))
    }

    pub fn takes(&self, place: u64) -> bool {
        self.ranges.is_empty() || self.ranges.iter().any(|range| range.contains(&place))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gpu_counter_config::{NameFilter, Range, Sampling as Config};

    #[test]
    fn any_enclosing_label_counts_and_exclusion_wins() {
        let config = Config {
            activity_tx_include_globs: vec!["train*".into()],
            activity_tx_exclude_globs: vec!["warm?p".into()],
            ..Config::default()
        };
        let sampling = Sampling::new(&config, &mut Vec::new());
        let admits = |labels: &[&str]| sampling.admits("k", labels.iter().copied());
        assert!(admits(&["training", "step"]) && admits(&["epoch", "train"]));
        assert!(!admits(&[]) && !admits(&["step"]) && !admits(&["warmup", "training"]));
    }

    #[test]
    fn ranges_count_from_the_start_and_may_be_open_or_empty() {
        let ranges = [(1, Some(2)), (2, Some(2)), (5, Some(0)), (7, None)];
        let range = |(skip, count)| Range {
            skip: Some(skip),
            count,
        };
        let config = Config {
            activity_ranges: ranges.map(range).into(),
            ..Config::default()
        };
        let (sampling, mut seen) = (Sampling::new(&config, &mut Vec::new()), 0);
        let taken = (0..9).filter(|_| sampling.takes_next(&mut seen));
        assert_eq!(Vec::from_iter(taken), [1, 2, 3, 7, 8]);
    }

    #[test]
    fn a_bad_glob_is_named_and_does_not_let_everything_pass() {
        let (bad, mut errors) = ("x".repeat(2000), Vec::new());
        let config = Config {
            activity_name_filters: vec![NameFilter {
                name_glob: Some(bad),
                name_base: None,
            }],
            ..Config::default()
        };
        assert!(!Sampling::new(&config, &mut errors).admits("k", [].into_iter()));
        assert!(errors[0].contains("at most 1024 bytes"));
    }
}
