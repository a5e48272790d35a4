//! Reads lengths of time as people write them. Rules, flags and the layer's options all use this
//! one grammar.

use std::time::Duration;

use fundu::TimeUnit::{
    Day, Hour, MicroSecond, MilliSecond, Minute, NanoSecond, Second, Week, Year,
};
use fundu::{CustomDurationParser, CustomTimeUnit, Multiplier, TimeUnit};

/// A trace counts nanoseconds in 64 bits.
const LONGEST: Duration = Duration::from_nanos(u64::MAX);
/// A month has 30.44 days.
const SECONDS_IN_A_MONTH: Multiplier = Multiplier(2_630_016, 0);

const UNITS: &[CustomTimeUnit] = &[
    CustomTimeUnit::with_default(NanoSecond, &["ns", "nsec", "nanos"]),
    // Keyboards have both the micro sign and the Greek letter.
    CustomTimeUnit::with_default(MicroSecond, &["us", "\u{b5}s", "\u{3bc}s", "usec"]),
    CustomTimeUnit::with_default(MilliSecond, &["ms", "msec", "millis"]),
    CustomTimeUnit::with_default(Second, &["s", "sec", "secs", "second", "seconds"]),
    CustomTimeUnit::with_default(Minute, &["m", "min", "mins", "minute", "minutes"]),
    CustomTimeUnit::with_default(Hour, &["h", "hr", "hrs", "hour", "hours"]),
    CustomTimeUnit::with_default(Day, &["d", "day", "days"]),
    CustomTimeUnit::with_default(Week, &["w", "wk", "wks", "week", "weeks"]),
    CustomTimeUnit::new(Second, &["month", "months"], Some(SECONDS_IN_A_MONTH)),
    CustomTimeUnit::with_default(Year, &["y", "yr", "yrs", "year", "years"]),
];

/// Says why a text is not a length of time. It displays as the rest of a sentence that begins with
/// that text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    #[error("is not a time such as \"1.5ms\" or \"1min 30s\"")]
    Malformed,
    #[error("needs a unit: ns, us, ms, s or min")]
    NoUnit,
    #[error("is not a time that a trace's clock can hold: the limit is 584 years")]
    BeyondTheClock,
}

/// Reads a time such as `500ms`, `1.5 s` or `1min 30s`, in any letter case. Only `0` needs no unit.
/// The result fits into 64 bits of nanoseconds.
pub fn parse(text: &str) -> Result<Duration, DurationError> {
    let text = text.trim().to_lowercase().replace(char::is_whitespace, " ");
    // The library cannot insist on units. A number without one shows by following the default.
    let time = parse_with_default(&text, NanoSecond)?;
    let lacks_last_unit = text != "0" && text.ends_with(|last: char| last.is_ascii_digit());
    if lacks_last_unit || time != parse_with_default(&text, Second)? {
        let is_one_number = text.parse::<f64>().is_ok();
        return Err(if is_one_number {
            DurationError::NoUnit
        } else {
            DurationError::Malformed
        });
    }
    if time > LONGEST {
        return Err(DurationError::BeyondTheClock);
    }
    Ok(time)
}

fn parse_with_default(text: &str, default_unit: TimeUnit) -> Result<Duration, DurationError> {
    let parser = CustomDurationParser::builder()
        .time_units(UNITS)
        .default_unit(default_unit)
        .allow_time_unit_delimiter()
        .parse_multiple(None)
        .disable_exponent()
        .disable_infinity()
        .build();
    let time = parser.parse(text).map_err(|_| DurationError::Malformed)?;
    time.try_into().map_err(|_| DurationError::Malformed)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn terms_add_up() {
        for (text, nanoseconds) in [
            ("0", 0),
            ("0s", 0),
            ("0.5us", 500),
            ("500µs", 500_000),
            ("500 μs", 500_000),
            (" 1.5 ms ", 1_500_000),
            ("1.5\u{a0}MS", 1_500_000),
            (".0015s", 1_500_000),
            ("16.7ms", 16_700_000),
            ("1ms2us", 1_002_000),
            ("1min 30s", 90_000_000_000),
            ("1.5min 0.5 s", 90_500_000_000),
            ("1h", 3_600_000_000_000),
            ("1month 1d", 2_716_416_000_000_000),
        ] {
            assert_eq!(parse(text), Ok(Duration::from_nanos(nanoseconds)), "{text}");
        }
    }

    #[test]
    fn what_is_no_time_is_refused() {
        for text in ["5", "1.5", "0.0"] {
            assert_eq!(parse(text), Err(DurationError::NoUnit), "{text}");
        }
        for text in [
            "",
            " ",
            "s",
            "-1s",
            "1s0",
            "1s 0",
            "1s,2s",
            "1sµ",
            "1,5ms",
            "1 5ms",
            "1 000 ms",
            "1.5.5ms",
            "1e3ms",
            "inf",
            "2 parsecs",
        ] {
            assert_eq!(parse(text), Err(DurationError::Malformed), "{text}");
        }
    }

    #[test]
    fn a_time_beyond_the_clock_is_refused() {
        assert!(parse("584years").is_ok());
        assert_eq!(parse("18446744073709551615ns"), Ok(LONGEST));
        for text in [
            "585years",
            "300years 300years",
            "18446744073709551616ns",
            "18446744073709551615s 1000ms",
            "999999999999999999999999999999years",
        ] {
            assert_eq!(parse(text), Err(DurationError::BeyondTheClock), "{text}");
        }
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn no_text_panics_or_passes_the_clock(
            text in "([0-9]{0,22}(\\.[0-9]{0,22})? ?(ns|µs|ms|s|min|years|[-+.,eµ ]|)){1,4}"
        ) {
            prop_assert!(parse(&text).unwrap_or_default() <= LONGEST);
        }
    }
}
