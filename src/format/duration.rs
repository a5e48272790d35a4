//! Lengths of time, as people write them.

use std::time::Duration;

/// Such as `500ms` or `1min 30s`. The result fits 64 bits of nanoseconds, as a trace's times do.
pub fn parse(text: &str) -> Option<Duration> {
    let text = text.trim();
    // `humantime` can panic where a sum overflows, so each term is tried alone first.
    let ends_term = |last: u8, next: u8| last.is_ascii_alphabetic() && !next.is_ascii_alphabetic();
    let terms = (text.as_bytes()).chunk_by(|&last, &next| !ends_term(last, next));
    for term in terms {
        parse_within_clock(std::str::from_utf8(term).ok()?)?;
    }
    parse_within_clock(text)
}

fn parse_within_clock(text: &str) -> Option<Duration> {
    let time = humantime::parse_duration(text).ok()?;
    (time <= Duration::from_nanos(u64::MAX)).then_some(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_add_up() {
        for (text, microseconds) in [
            ("0", 0),
            ("500µs", 500),
            (" 1.5 ms ", 1500),
            ("1ms2us", 1002),
            ("1min 30s", 90_000_000),
        ] {
            let expected = Duration::from_micros(microseconds);
            assert_eq!(parse(text), Some(expected), "{text}");
        }
    }

    #[test]
    fn what_is_no_time_is_refused() {
        for text in ["", " ", "5", "s", "-1s", "1s0", "1s 0", "1s,2s", "1sµ"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_time_beyond_the_clock_is_refused() {
        assert!(parse("584years").is_some());
        for text in [
            "585years",
            "300years 300years",
            "18446744073709551615s 1000ms",
        ] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
