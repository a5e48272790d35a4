//! The value of the option `slow_frame`.

use std::time::Duration;

use crate::duration;

/// Says which frames are slow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameLimit {
    Off,
    Time(Duration),
    /// A frame is slow above so many hundredths of the usual time.
    Percent(u32),
}

impl FrameLimit {
    /// Takes a time, or a factor such as `2.5x`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        if let Some(factor) = text.strip_suffix(['x', '×']) {
            let percent = (factor.trim_end().parse::<f64>().ok()? * 100.0).round();
            return (101.0..=1e6)
                .contains(&percent)
                .then_some(Self::Percent(percent as u32));
        }
        let time = duration::parse(text).ok()?;
        Some(if time.is_zero() {
            Self::Off
        } else {
            Self::Time(time)
        })
    }

    pub fn is_off(self) -> bool {
        self == Self::Off
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_a_time_or_a_factor_above_one() {
        assert_eq!(FrameLimit::parse("0s"), Some(FrameLimit::Off));
        assert_eq!(
            FrameLimit::parse("50ms"),
            Some(FrameLimit::Time(Duration::from_millis(50)))
        );
        assert_eq!(FrameLimit::parse("2.5x"), Some(FrameLimit::Percent(250)));
        for bad in ["3", "x", "1x", "-3x", "nanx", "infx"] {
            assert_eq!(FrameLimit::parse(bad), None, "{bad}");
        }
    }
}
