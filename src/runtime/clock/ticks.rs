//! Readings of a counter that may be narrower than 64 bits, and may wrap.

/// The stretch of the counter that a submission's good timestamps cover.
#[derive(Clone, Copy, Debug)]
pub struct TickSpan {
    pub first: u64,
    pub length: u64,
}

/// A span, and how many of the timestamps agree with it.
struct Candidate {
    span: TickSpan,
    agreeing: usize,
}

impl TickSpan {
    /// Finds the span of a submission's timestamps, of which those that read 0 were never written.
    ///
    /// No submission lasts longer than `window` ticks, so values further apart cannot all be
    /// right. Those that agree with the first, the middle or the last one are kept, whichever
    /// are more.
    pub fn of(values: &[u64], bits: u32, window: i64) -> Option<Self> {
        let written = || {
            values
                .iter()
                .copied()
                .filter(|value| value & mask(bits) != 0)
        };
        let around = |reference| Candidate::around(reference, written(), bits, window);
        let total = written().count();
        let mut best = around(written().next()?);
        if best.agreeing < total {
            let references = [written().nth(total / 2), written().next_back()];
            for other in references.into_iter().flatten().map(around) {
                if other.agreeing > best.agreeing {
                    best = other;
                }
            }
        }
        (best.agreeing > 0).then_some(best.span)
    }

    pub fn last(self) -> u64 {
        self.first.wrapping_add(self.length)
    }

    /// Returns how many ticks into the span `value` lies, or `None` if it is not a good timestamp.
    pub fn offset_of(self, value: u64, bits: u32) -> Option<u64> {
        let offset = value.wrapping_sub(self.first) & mask(bits);
        (value & mask(bits) != 0 && offset <= self.length).then_some(offset)
    }
}

impl Candidate {
    /// Spans the values that lie within `window` ticks of `reference`.
    fn around(reference: u64, values: impl Iterator<Item = u64>, bits: u32, window: i64) -> Self {
        let (mut low, mut high) = (0, 0);
        let mut near = 0;
        for value in values {
            let forward = value.wrapping_sub(reference) & mask(bits);
            // A long submission may cover more than half of a narrow counter.
            let is_ahead = forward <= window as u64 && forward < mask(bits) - mask(bits) / 16;
            let offset = if is_ahead {
                forward as i64
            } else {
                signed(forward, bits)
            };
            if offset.unsigned_abs() <= window as u64 {
                near += 1;
                low = offset.min(low);
                high = offset.max(high);
            }
        }
        Self {
            span: TickSpan {
                first: reference.wrapping_add_signed(low),
                length: (high - low) as u64,
            },
            agreeing: if high - low <= window { near } else { 0 },
        }
    }
}

pub fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// Reads a difference of two `bits`-wide readings as the shortest way from one to the other.
pub fn signed(difference: u64, bits: u32) -> i64 {
    ((difference << (64 - bits)) as i64) >> (64 - bits)
}
