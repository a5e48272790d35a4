//! Makes one stage of those whose names differ only in a varying part.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::{NoExpand, Regex};
use stagelight_format::level::Kind;

use crate::trace::{StageName, Trace};

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[0-9]+").expect("the pattern is valid"));

/// A label is taken to be fresh in every frame if so many of its kind ran once each.
const MANY_LABELS: usize = 10;
/// A label has been renumbered if one of its kind ran this many times as often.
const RARER: u64 = 4;
/// Only so many of a trace's labels are looked at for a suggestion.
const LABELS_EXAMINED: usize = 10_000;

/// Describes a varying part of names, such as `(L#)` or `frame *`. In it, `#` stands for a number and
/// `*` for any text. Wherever a name has such a part, the pattern itself takes its place.
#[derive(Clone, Debug)]
pub struct Fold {
    text: String,
    regex: Regex,
}

impl Fold {
    /// Returns the pattern as it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Returns whether the name has changed. Names that the layer has made stay as they are.
    fn apply(&self, stage: &mut StageName) -> bool {
        let is_programs = !matches!(stage.kind(), Kind::Transfer | Kind::Barrier | Kind::Video)
            && !stage.is_derived()
            && stage.stem() == stage.name;
        let is_folded = is_programs && self.regex.is_match(&stage.name);
        if is_folded {
            stage.name = self
                .regex
                .replace_all(&stage.name, NoExpand(&self.text))
                .into_owned();
        }
        is_folded
    }

    /// Returns a pattern that would give the trace's labels lasting names, if they need one.
    pub fn suggest(trace: &Trace) -> Option<Self> {
        let mut counts = vec![0u64; trace.names().len()];
        for queue in trace.queues() {
            let stages = queue.work.iter().chain(&queue.labels);
            stages.for_each(|stage| counts[stage.name as usize] += 1);
        }
        let labels = trace.names().iter().zip(counts);
        let labels = labels.filter(|(stage, _)| stage.kind() == Kind::Label);
        let mut groups = BTreeMap::<Variation, Vec<u64>>::new();
        for (stage, count) in labels.take(LABELS_EXAMINED) {
            for variation in variations(&stage.name) {
                groups.entry(variation).or_default().push(count);
            }
        }
        let varying = groups.into_iter().filter(|(_, counts)| {
            let (fewest, most) = (counts.iter().min(), counts.iter().max());
            (counts.len() >= MANY_LABELS && most == Some(&1))
                || fewest.map(|count| count * RARER).as_ref() <= most
        });
        commonest(varying.map(|(variation, counts)| (variation.pattern, counts.len())))
    }

    /// Returns a pattern under which some of the labels that only one side has are the same.
    pub(crate) fn for_renumbering<'a>(
        old: impl Iterator<Item = &'a str>,
        new: impl Iterator<Item = &'a str>,
    ) -> Option<Self> {
        let old: BTreeSet<_> = old.flat_map(variations).collect();
        let shared = new
            .flat_map(variations)
            .filter(|variation| old.contains(variation));
        commonest(shared.map(|variation| (variation.pattern, 1)))
    }
}

/// Describes a name with one of its words taken to vary.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Variation {
    pattern: String,
    folded_name: String,
}

/// A number that is a word by itself takes the word before it into its pattern.
fn variations(name: &str) -> impl Iterator<Item = Variation> {
    let words: Vec<_> = name.split(' ').collect();
    (0..words.len()).filter_map(move |index| {
        let word = NUMBER.replace_all(words[index], "#");
        (word != words[index]).then(|| {
            let mut folded = words.clone();
            folded[index] = &word;
            let first = index.saturating_sub(usize::from(word == "#"));
            Variation {
                pattern: folded[first..=index].join(" "),
                folded_name: folded.join(" "),
            }
        })
    })
}

fn commonest(patterns: impl Iterator<Item = (String, usize)>) -> Option<Fold> {
    let mut uses = BTreeMap::<String, usize>::new();
    for (pattern, count) in patterns {
        *uses.entry(pattern).or_default() += count;
    }
    let (pattern, _) = uses.into_iter().max_by_key(|&(_, count)| count)?;
    pattern.parse().ok()
}

impl FromStr for Fold {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.contains(['#', '*']) || text.contains('\\') {
            return Err(format!(
                "{text:?} is no pattern to fold by: write # for a number or * for any text, as in \"(L#)\""
            ));
        }
        let mut expression = String::new();
        for (index, character) in text.char_indices() {
            expression += &match character {
                '#' => "[0-9]+".into(),
                '*' if index + 1 == text.len() => "(?s:.*)".into(),
                '*' => "(?s:.*?)".into(),
                _ => regex::escape(&character.to_string()),
            };
        }
        let regex =
            Regex::new(&expression).map_err(|_| format!("{text:?} is too long a pattern"))?;
        let text = text.into();
        Ok(Self { text, regex })
    }
}

impl fmt::Display for Fold {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Trace {
    /// Folds the names by each pattern in turn, and returns the patterns that no name has.
    pub fn fold<'a>(&mut self, folds: &'a [Fold]) -> Vec<&'a Fold> {
        let mut is_used = vec![false; folds.len()];
        if !folds.is_empty() {
            self.rename(|name| {
                for (fold, is_used) in folds.iter().zip(&mut is_used) {
                    *is_used |= fold.apply(name);
                }
            });
        }
        let unused = folds.iter().zip(is_used).filter(|(_, is_used)| !is_used);
        unused.map(|(fold, _)| fold).collect()
    }
}

/// Returns the runs with their names folded, which takes a copy only if there is a pattern.
pub fn folded<'a>(runs: &'a [Trace], folds: &[Fold]) -> Cow<'a, [Trace]> {
    let mut runs = Cow::Borrowed(runs);
    if !folds.is_empty() {
        runs.to_mut().iter_mut().for_each(|run| _ = run.fold(folds));
    }
    runs
}
