use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::packing::{EXTRA_QUESTIONS, pack};
use super::plan;
use crate::counters::{BackEnd, Counter, statistics};

/// Each item takes registers of some blocks, and works only in some modes of the hardware.
#[derive(Clone, Debug)]
struct Hardware(Vec<([u32; 3], u8)>);

const REGISTERS: u32 = 6;

impl Hardware {
    fn fits(&self, set: &[usize]) -> bool {
        let needs = || set.iter().map(|&item| self.0[item]);
        let has_room = |block: usize| needs().map(|need| need.0[block]).sum::<u32>() <= REGISTERS;
        (0..3).all(has_room) && needs().fold(u8::MAX, |modes, need| modes & need.1) != 0
    }

    fn possible(&self) -> Vec<usize> {
        (0..self.0.len())
            .filter(|&index| self.fits(&[index]))
            .collect()
    }

    fn first_fit(&self) -> usize {
        let mut sets: Vec<Vec<usize>> = Vec::new();
        for item in self.possible() {
            let with_room = |set: &&mut Vec<usize>| self.fits(&[set, &[item][..]].concat());
            match sets.iter_mut().find(with_room) {
                Some(set) => set.push(item),
                None => sets.push(vec![item]),
            }
        }
        sets.len()
    }

    /// Finds the fewest passes, by way of the fewest for every subset of the items.
    fn fewest(&self) -> usize {
        let items = self.possible();
        let members = |mask: usize| -> Vec<_> {
            let bits = (0..items.len()).filter(|bit| mask >> bit & 1 == 1);
            bits.map(|bit| items[bit]).collect()
        };
        let mut fewest = vec![0];
        for mask in 1..1usize << items.len() {
            let parts = (1..=mask).filter(|&part| part & mask == part && self.fits(&members(part)));
            fewest.push(parts.map(|part| 1 + fewest[mask ^ part]).min().unwrap());
        }
        fewest[fewest.len() - 1]
    }
}

fn hardware(most_items: usize) -> impl Strategy<Value = Hardware> {
    let registers = prop_oneof![4 => Just(0), 8 => 1..5u32, 1 => 5..8u32];
    let item = (prop::array::uniform3(registers), 1..16u8);
    prop::collection::vec(item, 0..=most_items).prop_map(Hardware)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_plan_is_whole_valid_repeatable_and_no_longer_than_first_fit(hardware in hardware(80)) {
        let (items, mut questions) = (hardware.0.len(), 0);
        let (sets, impossible) = pack(items, |set| {
            questions += 1;
            hardware.fits(set)
        });
        let mut packed = sets.concat();
        packed.sort();
        prop_assert_eq!(&packed, &hardware.possible());
        prop_assert_eq!(packed.len() + impossible.len(), items);
        prop_assert!(impossible.iter().all(|&index| !hardware.fits(&[index])));
        prop_assert!(sets.iter().all(|set| hardware.fits(set)));
        prop_assert!(sets.len() <= hardware.first_fit());
        prop_assert!(questions <= 1 + items * (1 + hardware.first_fit()) + EXTRA_QUESTIONS);
        prop_assert_eq!(pack(items, |set| hardware.fits(set)), (sets, impossible));
    }

    #[test]
    fn a_small_plan_is_as_short_as_brute_force_finds(hardware in hardware(9)) {
        let (sets, _) = pack(hardware.0.len(), |set| hardware.fits(set));
        prop_assert_eq!(sets.len(), hardware.fewest());
    }

    /// Nothing promises that a part of a set that fits will fit too.
    #[test]
    fn only_sets_that_the_driver_accepted_are_planned(seed: u64, items in 0..30usize) {
        let fits = |set: &[usize]| {
            let bytes: Vec<_> = set.iter().map(|&index| index as u8).collect();
            !xxhash_rust::xxh64::xxh64(&bytes, seed).is_multiple_of(3)
        };
        let (sets, impossible) = pack(items, fits);
        prop_assert!(sets.iter().all(|set| fits(set)));
        prop_assert_eq!(sets.concat().len() + impossible.len(), items);
    }
}

#[test]
fn a_selection_that_defeats_first_fit_takes_fewer_passes() {
    let sizes = [[2; 30], [4; 30]].concat();
    let hardware = Hardware(sizes.into_iter().map(|size| ([size, 0, 0], 1)).collect());
    assert_eq!(hardware.first_fit(), 40);
    assert_eq!(pack(60, |set| hardware.fits(set)).0.len(), 30);
}

#[test]
fn statistics_go_into_every_pass_and_the_driver_is_not_asked_about_them() {
    let mut all = statistics::counters(&[0], &[0]);
    all.truncate(5);
    all[1..]
        .iter_mut()
        .for_each(|counter| counter.back_end = BackEnd::Hardware);
    let all: Vec<_> = all.iter().collect();
    let ids = |counters: &Vec<&Counter>| Vec::from_iter(counters.iter().map(|counter| counter.id));

    let planned = plan(&all, |ids| matches!(ids, [2] | [3] | [4] | [3, 4]));
    let passes: Vec<_> = planned.passes.iter().map(ids).collect();
    assert_eq!(passes, [vec![1, 3, 4], vec![1, 2]]);
    assert_eq!(ids(&planned.impossible), [5]);
    assert_eq!(ids(&planned.left_out_of(0)), [2]);
    assert_eq!(ids(&planned.left_out_of(2)), [1, 2, 3, 4]);

    assert_eq!(plan(&all[..1], |_| unreachable!()).passes, [&all[..1]]);
    assert!(plan(&[], |_| unreachable!()).passes.is_empty());
}
