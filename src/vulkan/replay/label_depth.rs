//! How many labels are open, followed even while nothing is traced, so that a session which
//! starts later pairs each label's end with the right beginning.

/// What a stretch of commands does to the stack of open labels: it closes some, then opens some.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LabelBalance {
    pub closes: u32,
    pub opens: u32,
}

impl LabelBalance {
    pub const OPEN: Self = Self {
        closes: 0,
        opens: 1,
    };
    pub const CLOSE: Self = Self {
        closes: 1,
        opens: 0,
    };

    pub fn is_even(self) -> bool {
        self == Self::default()
    }

    /// Extends the stretch by `next`.
    pub fn then(&mut self, next: Self) {
        let matched = self.opens.min(next.closes);
        self.closes = self.closes.saturating_add(next.closes - matched);
        self.opens = (self.opens - matched).saturating_add(next.opens);
    }
}

/// What became of a queue's labels while the assembler was not told: the lowest `kept` stayed
/// open throughout, and `depth` are open now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resync {
    pub kept: u64,
    pub depth: u64,
}

#[derive(Debug, Default)]
pub struct LabelDepth(Resync);

impl LabelDepth {
    /// Follows commands that the assembler will not see.
    pub fn skip(&mut self, balance: LabelBalance) {
        let lowest = self.0.depth.saturating_sub(balance.closes.into());
        self.0.kept = self.0.kept.min(lowest);
        self.0.depth = lowest + u64::from(balance.opens);
    }

    /// Follows commands that the assembler will see, and returns what it must learn first.
    pub fn report(&mut self, balance: LabelBalance) -> Resync {
        let before = self.0;
        self.skip(balance);
        self.0.kept = self.0.depth;
        before
    }
}
