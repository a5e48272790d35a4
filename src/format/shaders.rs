//! How pipelines are known, and what the statistics of different compilers have in common.

use std::fmt;

use crate::facts::pipeline::Executable;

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

/// A figure that several compilers give, each under a name of its own.
pub struct CommonStatistic {
    pub name: &'static str,
    /// The figure is the sum of those of these statistics that a compiler gives.
    parts: &'static [&'static str],
}

/// These are the registers of one invocation. AMD's scalar ones belong to the whole wave.
pub const REGISTERS: CommonStatistic = CommonStatistic {
    name: "registers",
    parts: &[
        "VGPRs",
        "Number of GPRs",
        "Registers used",
        "GPRs",
        "Register Count",
    ],
};

pub const SPILLS: CommonStatistic = CommonStatistic {
    name: "spills",
    parts: &[
        "Spilled VGPRs",
        "Spilled SGPRs",
        "Spills to memory",
        "STP Count",
        "Spills",
        "Spill Count",
    ],
};

pub const INSTRUCTIONS: CommonStatistic = CommonStatistic {
    name: "instructions",
    parts: &["Instructions", "Instruction count"],
};

pub const COMMON_STATISTICS: [CommonStatistic; 3] = [REGISTERS, SPILLS, INSTRUCTIONS];

impl CommonStatistic {
    /// Returns `None` if the compiler gives no such figure.
    pub fn of(&self, executable: &Executable) -> Option<f64> {
        let is_part = |name: &str| {
            self.parts
                .iter()
                .any(|part| part.eq_ignore_ascii_case(name))
        };
        let parts = executable
            .statistics
            .iter()
            .filter(|statistic| is_part(&statistic.name));
        parts
            .map(|statistic| statistic.value)
            .reduce(|sum, value| sum + value)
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
