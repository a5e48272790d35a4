//! Packs numbered items into few sets, knowing only whether a given set fits.
//!
//! First fit gives a start. Repacking whole sets in another order then finds most savings
//! cheaply, and an exhaustive search spends what is left of the questions. Nothing depends on
//! time or chance, so the same answers always give the same sets.

use std::cmp::Reverse;

/// The driver is asked at most this many questions beyond those of first fit.
pub const EXTRA_QUESTIONS: usize = 20_000;
const REPACKINGS: usize = 24;
/// The search recurses once for each item.
const MOST_ITEMS_SEARCHED: usize = 256;

type Sets = Vec<Vec<usize>>;

/// Returns the sets, the largest first, and the items that do not fit even alone.
/// `fits` gets its items in ascending order, and has said yes to each set that is returned.
pub fn pack(items: usize, mut fits: impl FnMut(&[usize]) -> bool) -> (Sets, Vec<usize>) {
    let all: Vec<_> = (0..items).collect();
    if all.is_empty() {
        return (Vec::new(), Vec::new());
    }
    if fits(&all) {
        return (vec![all], Vec::new());
    }
    let (possible, impossible): (Vec<_>, Vec<_>) = all.into_iter().partition(|&item| fits(&[item]));
    let mut packer = Packer {
        fits,
        questions_left: usize::MAX,
        best: Vec::new(),
    };
    packer.best = packer.first_fit(&possible).unwrap_or_default();
    packer.questions_left = EXTRA_QUESTIONS;
    packer.improve();
    let mut sets = packer.best;
    sets.sort_by_key(|set| (Reverse(set.len()), set[0]));
    (sets, impossible)
}

struct Packer<F> {
    fits: F,
    questions_left: usize,
    best: Sets,
}

impl<F: FnMut(&[usize]) -> bool> Packer<F> {
    /// `set` with `item`, if that fits. The outer `None` means that the questions have run out.
    fn grown(&mut self, set: &[usize], item: usize) -> Option<Option<Vec<usize>>> {
        self.questions_left = self.questions_left.checked_sub(1)?;
        let mut grown = set.to_vec();
        grown.insert(set.partition_point(|&member| member < item), item);
        Some((self.fits)(&grown).then_some(grown))
    }

    fn first_fit(&mut self, order: &[usize]) -> Option<Sets> {
        let mut sets = Sets::new();
        'items: for &item in order {
            for set in &mut sets {
                if let Some(grown) = self.grown(set, item)? {
                    *set = grown;
                    continue 'items;
                }
            }
            sets.push(vec![item]);
        }
        Some(sets)
    }

    fn improve(&mut self) -> Option<()> {
        let mut sets = self.best.clone();
        for round in 0..REPACKINGS {
            // The whole did not fit, so two sets are as few as there can be.
            if self.best.len() <= 2 {
                return Some(());
            }
            if self.questions_left < EXTRA_QUESTIONS / 2 {
                break;
            }
            match round % 3 {
                0 => sets.reverse(),
                1 => sets.sort_by_key(Vec::len),
                _ => sets.rotate_left(1),
            }
            sets = self.first_fit(&sets.concat())?;
            if sets.len() < self.best.len() {
                self.best.clone_from(&sets);
            }
        }
        // Items of small sets are the hard ones, and placing them first prunes the most.
        sets.sort_by_key(Vec::len);
        let order = sets.concat();
        (order.len() <= MOST_ITEMS_SEARCHED).then(|| self.search(&order, &mut Sets::new()))?
    }

    /// Tries every way to add `rest` to `sets` that would beat the best so far.
    fn search(&mut self, rest: &[usize], sets: &mut Sets) -> Option<()> {
        let Some((&item, rest)) = rest.split_first() else {
            self.best.clone_from(sets);
            return Some(());
        };
        for index in 0..sets.len() {
            if sets.len() < self.best.len()
                && let Some(grown) = self.grown(&sets[index], item)?
            {
                let before = std::mem::replace(&mut sets[index], grown);
                self.search(rest, sets)?;
                sets[index] = before;
            }
        }
        if sets.len() + 1 < self.best.len() {
            sets.push(vec![item]);
            self.search(rest, sets)?;
            sets.pop();
        }
        Some(())
    }
}
