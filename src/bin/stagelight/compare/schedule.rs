//! When `compare` looks at its results.
//!
//! Each look is a chance of a false alarm, so the looks share the chance that one check has. They
//! are few, and are fixed before the first run.

/// With fewer runs of each build, only what is exact can be decided.
const FIRST_MEASURED: usize = 3;

/// Holds the numbers of pairs after which to look, in rising order.
pub struct Schedule(Vec<usize>);

impl Schedule {
    pub fn up_to(most_pairs: usize) -> Self {
        let measured =
            std::iter::successors(Some(FIRST_MEASURED), |pairs| Some((pairs * 7).div_ceil(5)));
        let earlier = [1]
            .into_iter()
            .chain(measured)
            .take_while(|&pairs| pairs < most_pairs);
        Self(earlier.chain([most_pairs]).collect())
    }

    pub fn looks_after(&self, pairs: usize) -> bool {
        self.0.contains(&pairs)
    }

    pub fn is_last(&self, pairs: usize) -> bool {
        self.0.last() == Some(&pairs)
    }

    /// If the time runs out between two looks, the last look stands in for those that were to come.
    pub fn looks(&self) -> usize {
        self.0.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_looks_thin_out_and_end_with_the_budget() {
        assert_eq!(Schedule::up_to(40).0, [1, 3, 5, 7, 10, 14, 20, 28, 40]);
        assert_eq!(Schedule::up_to(4).0, [1, 3, 4]);
        assert_eq!(Schedule::up_to(1).0, [1]);
    }
}
