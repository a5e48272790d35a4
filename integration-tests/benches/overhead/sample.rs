//! Runs taken in turn, so that the machine's moods fall on all contenders alike.

use crate::contender::Contender;

/// One figure for each turn.
#[derive(Clone)]
pub struct Sample(pub Vec<f64>);

impl Sample {
    pub fn median(&self) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[sorted.len() / 2]
    }

    pub fn least(&self) -> f64 {
        self.0.iter().copied().fold(f64::MAX, f64::min)
    }

    /// Turn by turn.
    pub fn with(&self, other: &Self, combine: fn(f64, f64) -> f64) -> Self {
        let pairs = self.0.iter().zip(&other.0);
        Self(
            pairs
                .map(|(&ours, &theirs)| combine(ours, theirs))
                .collect(),
        )
    }

    pub fn over(&self, other: &Self) -> Self {
        self.with(other, |ours, theirs| ours / theirs)
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.with(other, |ours, theirs| ours - theirs)
    }

    pub fn show(&self, decimals: usize) -> String {
        let [least, most] =
            [f64::min, f64::max].map(|it| self.0.iter().copied().reduce(it).unwrap());
        format!(
            "{:.decimals$} ({least:.decimals$} to {most:.decimals$})",
            self.median()
        )
    }
}

pub struct Turns<T>(Vec<(Contender, Vec<T>)>);

impl<T> Turns<T> {
    /// One turn more than `count` is run first, to warm caches.
    pub fn take(count: usize, all: &[Contender], mut run: impl FnMut(Contender) -> T) -> Self {
        let mut results: Vec<_> = all.iter().map(|&it| (it, Vec::new())).collect();
        for turn in 0..=count {
            for offset in 0..all.len() {
                let (contender, runs) = &mut results[(turn + offset) % all.len()];
                runs.extend(Some(run(*contender)).filter(|_| turn > 0));
            }
        }
        Self(results)
    }

    pub fn of(&self, contender: Contender, figure: impl Fn(&T) -> f64) -> Sample {
        let (_, runs) = self.0.iter().find(|(it, _)| *it == contender).unwrap();
        Sample(runs.iter().map(figure).collect())
    }
}

/// Prints a table in Markdown, a row at a time.
pub fn heading(title: &str, columns: impl IntoIterator<Item = impl ToString>) {
    let columns: Vec<_> = columns.into_iter().map(|it| it.to_string()).collect();
    println!("\n{title}\n");
    row("", columns.iter().cloned());
    println!("|---{}|", "|---".repeat(columns.len()));
}

pub fn row(name: &str, cells: impl IntoIterator<Item = String>) {
    let cells: Vec<_> = cells.into_iter().collect();
    println!("| {name} | {} |", cells.join(" | "));
}
