//! How pipelines are known, and what the statistics of different compilers have in common.

use std::fmt;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::facts::pipeline::{Constant, Executable};

/// This hash stands for any pipelines whose shaders are unknown, or that a list has no room for.
pub const UNKNOWN_PIPELINE: u64 = u64::MAX;

/// Shows the hash of a pipeline or shader as people see it, such as `3fa2c1d0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShortHash(pub u64);

impl ShortHash {
    /// Returns the digits without the cost of formatting, for the slice of each draw.
    pub fn digits(self) -> [u8; 8] {
        std::array::from_fn(|index| b"0123456789abcdef"[(self.0 >> (28 - 4 * index)) as usize & 15])
    }
}

impl fmt::Display for ShortHash {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:08x}", self.0 as u32)
    }
}

/// Hashes the values alone, because the bytes between them may differ from run to run.
pub fn hash_constants(seed: u64, constants: &[Constant]) -> u64 {
    constants.iter().fold(seed, |hash, constant| {
        xxh3_64_with_seed(&constant.value, hash ^ u64::from(constant.id))
    })
}

/// A figure that several compilers give, each under a name of its own.
pub struct CommonStatistic {
    pub name: &'static str,
    /// The figure is the sum of those of these statistics that a compiler gives, each times its
    /// factor.
    parts: &'static [(&'static str, f64)],
}

/// These are the 32-bit registers of one invocation. AMD's scalar ones belong to the whole wave.
pub const REGISTERS: CommonStatistic = CommonStatistic {
    name: "registers",
    parts: &[
        ("VGPRs", 1.0),
        ("Number of GPRs", 1.0),
        ("Register Count", 1.0),
        // Turnip counts vectors of four.
        ("Registers used", 4.0),
        // Honeykrisp counts halves.
        ("GPRs", 0.5),
    ],
};

pub const SPILLS: CommonStatistic = CommonStatistic {
    name: "spills",
    parts: &[
        ("Spilled VGPRs", 1.0),
        ("Spilled SGPRs", 1.0),
        ("Spills to memory", 1.0),
        ("STP Count", 1.0),
        ("Spills", 1.0),
        ("Spill Count", 1.0),
    ],
};

pub const INSTRUCTIONS: CommonStatistic = CommonStatistic {
    name: "instructions",
    parts: &[("Instructions", 1.0), ("Instruction count", 1.0)],
};

pub const COMMON_STATISTICS: [CommonStatistic; 3] = [REGISTERS, SPILLS, INSTRUCTIONS];

impl CommonStatistic {
    /// Returns `None` if the compiler gives no such figure.
    pub fn of(&self, executable: &Executable) -> Option<f64> {
        let parts = executable.statistics.iter().filter_map(|statistic| {
            let mut parts = self.parts.iter();
            let (_, factor) = parts.find(|(name, _)| name.eq_ignore_ascii_case(&statistic.name))?;
            Some((statistic.value * factor).ceil())
        });
        parts.reduce(|sum, value| sum + value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_of_a_hash_agree() {
        let hash = ShortHash(0x1234_5678_0a1b_2cf9);
        assert_eq!(
            (&hash.digits(), &*hash.to_string()),
            (b"0a1b2cf9", "0a1b2cf9")
        );
    }
}
