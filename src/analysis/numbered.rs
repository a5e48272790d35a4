//! Gives values small numbers, which are quicker to compare and take less memory.
//!
//! A program may use a fresh label in every frame, so each value is stored once, and the tables
//! hold only numbers.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// Numbers values in the order in which they first appear.
pub struct Numbered<T> {
    numbers: HashTable<u32>,
    pub values: Vec<T>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self {
            numbers: HashTable::new(),
            values: Vec::new(),
        }
    }
}

impl<T: Eq + Hash> Numbered<T> {
    #[inline]
    pub fn number(&mut self, value: T) -> u32 {
        let next = self.values.len();
        let number = number_in(&mut self.numbers, &value, next, |known| &self.values[known]);
        if number as usize == next {
            self.values.push(value);
        }
        number
    }

    pub fn into_values(self) -> Vec<T> {
        self.values
    }
}

/// Numbers texts in the same way, and keeps them end to end.
#[derive(Default)]
pub struct Texts {
    numbers: HashTable<u32>,
    joined: String,
    ends: Vec<usize>,
}

impl Texts {
    pub fn number(&mut self, text: &str) -> u32 {
        let next = self.ends.len();
        let get = |known| part(&self.joined, &self.ends, known);
        let number = number_in(&mut self.numbers, text, next, get);
        if number as usize == next {
            self.joined.push_str(text);
            self.ends.push(self.joined.len());
        }
        number
    }

    pub fn get(&self, number: u32) -> &str {
        part(&self.joined, &self.ends, number as usize)
    }

    /// Frees the table. A text that is numbered afterwards gets a new number, even if it is known.
    pub fn stop_looking_up(&mut self) {
        self.numbers = HashTable::new();
    }
}

fn part<'a>(joined: &'a str, ends: &[usize], index: usize) -> &'a str {
    let start = index.checked_sub(1).map_or(0, |before| ends[before]);
    &joined[start..ends[index]]
}

/// Returns the number of `value`, which is `next` if the value is new.
#[inline]
fn number_in<'a, T: Eq + Hash + ?Sized + 'a>(
    numbers: &mut HashTable<u32>,
    value: &T,
    next: usize,
    get: impl Fn(usize) -> &'a T,
) -> u32 {
    let entry = numbers.entry(
        FxBuildHasher.hash_one(value),
        |&known| get(known as usize) == value,
        |&known| FxBuildHasher.hash_one(get(known as usize)),
    );
    *entry.or_insert(next as u32).get()
}
