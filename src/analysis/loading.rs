//! Finds where a run stops loading and settles down.

use crate::distribution::median;

/// A usual duration is within this factor of the median, either way.
const USUAL_FACTOR: f64 = 1.75;
/// A run has settled once so many durations in a row are usual.
const SETTLED: usize = 5;

/// Returns how many of these durations, which are in order of time, belong to the loading. That is
/// never more than half of them, and is 0 unless the start stands out from the rest.
pub fn loading_length(durations: &[u64]) -> usize {
    let usual = median(durations.iter().copied()) as f64;
    let is_usual = |time: f64| (usual / USUAL_FACTOR..=usual * USUAL_FACTOR).contains(&time);
    let length = durations
        .windows(SETTLED)
        .take(durations.len() / 2)
        .position(|next| next.iter().all(|&time| is_usual(time as f64)))
        .unwrap_or(0);
    let total: f64 = durations[..length].iter().map(|&time| time as f64).sum();
    if length == 0 || is_usual(total / length as f64) {
        return 0;
    }
    length
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_start_that_stands_out_is_loading() {
        let length = |start: &[u64], later| loading_length(&[start, &[10; 20], later].concat());
        assert_eq!(length(&[], &[]), 0);
        assert_eq!(length(&[3, 800, 10, 30], &[]), 4);
        assert_eq!(length(&[1; 8], &[]), 8);
        assert_eq!(length(&[10, 10, 10, 18], &[]), 0);
        assert_eq!(length(&[90], &[70; 12]), 1);
        assert_eq!(loading_length(&[1, 20].repeat(30)), 0);
        assert_eq!(loading_length(&[]), 0);
    }
}
