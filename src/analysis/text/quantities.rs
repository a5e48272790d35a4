//! Reads and writes times, shares, sizes and counts.

use bytesize::ByteSize;
use stagelight_format::duration;

/// Reads a time such as `2ms`, `1.5 ms`, `500µs` or `1min 30s` as nanoseconds.
pub fn parse_time(text: &str) -> Result<u64, String> {
    let time = duration::parse(text).map_err(|fault| format!("{text:?} {fault}"))?;
    // The parser refuses whatever does not fit.
    Ok(time.as_nanos() as u64)
}

/// Reads a percentage as a share, so `10%` gives 0.1.
pub fn parse_share(text: &str) -> Result<f64, String> {
    let parse_number = |number: &str| number.trim().parse::<f64>().ok();
    if parse_number(text).is_some() {
        return Err(format!(
            "{text:?} needs a unit: write a percentage such as \"10%\""
        ));
    }
    match text.trim().strip_suffix('%').and_then(parse_number) {
        Some(percent) if percent.is_finite() && percent >= 0.0 => Ok(percent / 100.0),
        _ => Err(format!("{text:?} is not a percentage such as \"10%\"")),
    }
}

/// Reads a size such as `512MiB` or `1.5 GB` as bytes.
pub fn parse_bytes(text: &str) -> Result<u64, String> {
    let plain = text.trim();
    if plain.parse::<f64>().is_ok() && plain != "0" {
        return Err(format!("{text:?} needs a unit, such as B, MB or GiB"));
    }
    let size = plain.parse::<ByteSize>().map(|size| size.as_u64());
    size.map_err(|_| format!("{text:?} is not a size such as \"512MiB\" or \"1.5GB\""))
}

/// Writes a size such as `1.5 GiB`.
pub fn bytes(bytes: u64) -> String {
    bytes_with_decimals(1, bytes)
}

pub(crate) fn bytes_with_decimals(decimals: usize, bytes: u64) -> String {
    format!("{:.decimals$}", ByteSize(bytes))
}

/// Writes a counter's value: in full if it is whole, and otherwise to at least four digits.
pub fn number(value: f64) -> String {
    if value.fract() == 0.0 {
        return format!("{value:.0}");
    }
    let whole_digits = value.abs().log10().floor() + 1.0;
    let decimals = (4.0 - whole_digits).clamp(1.0, 12.0) as usize;
    format!("{value:.decimals$}")
}

/// Writes a time to three digits, such as `45.7 µs`.
pub fn time(nanoseconds: u64) -> String {
    time_with_digits(3, nanoseconds)
}

pub(crate) fn time_with_digits(digits: usize, nanoseconds: u64) -> String {
    let (unit, exponent) = match nanoseconds {
        ..1_000 => return format!("{nanoseconds} ns"),
        1_000..1_000_000 => ("µs", 3),
        1_000_000..1_000_000_000 => ("ms", 6),
        _ => ("s", 9),
    };
    let whole_digits = nanoseconds.ilog10() as usize + 1 - exponent;
    let decimals = digits.saturating_sub(whole_digits).min(exponent);
    let value = nanoseconds as f64 / 10f64.powi(exponent as i32);
    format!("{value:.decimals$} {unit}")
}

/// Writes a share as a percentage, so 0.1 gives `10.0%`.
pub fn share(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// Writes a relative change with its sign, so 0.1 gives `+10.0%`.
pub fn change(share: f64) -> String {
    // Adding 0 takes the sign from a tiny fall that was rounded away.
    format!("{:+.1}%", (share * 1000.0).round() / 10.0 + 0.0)
}

/// Writes a number of things, such as `1 stage`, `2 stages` or `2 passes`.
pub fn count(count: u64, thing: &str) -> String {
    let ending = match count {
        1 => "",
        _ if thing.ends_with('s') => "es",
        _ => "s",
    };
    format!("{count} {thing}{ending}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_type_them() {
        for text in [
            "1.5ms",
            "1.5 ms",
            " 1500us",
            "1500µs",
            "1500 μs",
            ".0015s",
            "1.5MS",
            "1500000ns",
        ] {
            assert_eq!(parse_time(text), Ok(1_500_000), "{text}");
        }
        assert_eq!(parse_time("1min 30s"), Ok(90_000_000_000));
        assert!(
            parse_time("585years")
                .unwrap_err()
                .contains("the limit is 584 years")
        );
        assert!(parse_time("2").unwrap_err().contains("needs a unit"));
        for text in [
            "1,5ms",
            "1 5ms",
            "-1ms",
            "",
            "ms",
            "2 parsecs",
            "9999999years",
        ] {
            assert!(
                parse_time(text).unwrap_err().contains("is not a time"),
                "{text}"
            );
        }
    }

    #[test]
    fn times_are_shown_to_three_digits() {
        let shown = [0, 999, 1000, 45_678, 2_000_001, 1_234_000_000_000].map(time);
        assert_eq!(
            shown,
            ["0 ns", "999 ns", "1.00 µs", "45.7 µs", "2.00 ms", "1234 s"]
        );
        assert_eq!(time_with_digits(9, 2_000_001), "2.000001 ms");
    }
}
