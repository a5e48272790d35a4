//! Times, shares and names, as people write and read them.

use bytesize::ByteSize;

/// Such as `2ms`, `1.5 ms` or `500µs`.
pub fn parse_time(text: &str) -> Result<u64, String> {
    let plain = text.trim().to_lowercase().replace('μ', "µ");
    let plain = if plain.starts_with('.') {
        format!("0{plain}")
    } else {
        plain
    };
    if plain.parse::<f64>().is_ok() && plain != "0" {
        return Err(format!("{text:?} needs a unit: ns, us, ms, s or min"));
    }
    // The parser would read "1 000 ms" as 1000 ms, but "1 5ms" as 15 ms.
    let spaced = plain
        .split_whitespace()
        .filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let time = stagelight_format::duration::parse(&plain).filter(|_| spaced.count() == 1);
    let time = time.and_then(|time| time.as_nanos().try_into().ok());
    time.ok_or_else(|| format!("{text:?} is not a time such as \"1.5ms\" or \"500us\""))
}

/// `10%` as 0.1.
pub fn parse_share(text: &str) -> Result<f64, String> {
    let number = text
        .trim()
        .strip_suffix('%')
        .and_then(|it| it.trim().parse::<f64>().ok());
    let number = number.filter(|number| number.is_finite() && *number >= 0.0);
    number
        .map(|number| number / 100.0)
        .ok_or_else(|| match text.trim().parse::<f64>() {
            Ok(_) => format!("{text:?} needs a unit: write a percentage such as \"10%\""),
            Err(_) => format!("{text:?} is not a percentage such as \"10%\""),
        })
}

/// Such as `512MiB` or `1.5 GB`.
pub fn parse_bytes(text: &str) -> Result<u64, String> {
    let plain = text.trim();
    if plain.parse::<f64>().is_ok() && plain != "0" {
        return Err(format!("{text:?} needs a unit, such as B, MB or GiB"));
    }
    let size = plain.parse::<ByteSize>().map(|size| size.0);
    size.map_err(|_| format!("{text:?} is not a size such as \"512MiB\" or \"1.5GB\""))
}

/// Such as `1.5 GiB`.
pub fn bytes(bytes: u64) -> String {
    bytes_to(1, bytes)
}

/// With so many decimals.
pub fn bytes_to(decimals: usize, bytes: u64) -> String {
    format!("{:.decimals$}", ByteSize(bytes))
}

/// A counter's value: in full if it is whole, and otherwise to at least four digits.
pub fn number(value: f64) -> String {
    let whole_digits = value.abs().log10().floor() + 1.0;
    let decimals = match value.fract() == 0.0 {
        true => 0,
        false => (4.0 - whole_digits).clamp(1.0, 12.0) as usize,
    };
    format!("{value:.decimals$}")
}

/// To three digits.
pub fn time(nanoseconds: u64) -> String {
    time_to(3, nanoseconds)
}

/// To at least so many digits.
pub fn time_to(digits: usize, nanoseconds: u64) -> String {
    let (unit, places) = match nanoseconds {
        ..1_000 => return format!("{nanoseconds} ns"),
        1_000..1_000_000 => ("µs", 3),
        1_000_000..1_000_000_000 => ("ms", 6),
        _ => ("s", 9),
    };
    let whole_digits = nanoseconds.ilog10() as usize + 1 - places;
    let decimals = digits.saturating_sub(whole_digits).min(places);
    format!(
        "{:.decimals$} {unit}",
        nanoseconds as f64 / 10f64.powi(places as i32)
    )
}

/// 0.1 as `10.0%`.
pub fn share(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// 0.1 as `+10.0%`.
pub fn change(share: f64) -> String {
    format!("{:+.1}%", share * 100.0)
}

/// Such as `1 stage`, `2 stages` or `2 passes`.
pub fn count(count: u64, thing: &str) -> String {
    let ending = match count {
        1 => "",
        _ if thing.ends_with('s') => "es",
        _ => "s",
    };
    format!("{count} {thing}{ending}")
}

/// False for whatever could move a terminal's cursor or reorder its text.
pub fn is_printable(c: char) -> bool {
    let reorders =
        matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
    !c.is_control() && !reorders
}

/// With escapes for what is not printable.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match is_printable(c) {
            true => shown.push(c),
            false => shown.extend(c.escape_default()),
        }
    }
    shown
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
        assert_eq!(time_to(9, 2_000_001), "2.000001 ms");
    }

    #[test]
    fn control_characters_are_spelt_out() {
        assert_eq!(
            printable("é\x1b[2J\n\u{9b}\u{202e}"),
            r"é\u{1b}[2J\n\u{9b}\u{202e}"
        );
    }
}
