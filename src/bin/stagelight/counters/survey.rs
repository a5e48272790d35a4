//! Asks this machine's drivers for their counters.

use anyhow::{Context, Result, anyhow};
use stagelight_format::counters::{Catalogue, Selection};

use crate::internal::{self, Answer, Child};

/// Lists all counters of every device, each with the driver's plan for `selection`.
pub fn survey(selection: &Selection) -> Result<Catalogue> {
    let ask = || {
        let child = Child::new(&[&internal::NAME, &"counters"])?.without_layer();
        let answer: Answer<Catalogue> = child.with_input(selection)?.ask()?;
        answer.map_err(|cause| anyhow!("{cause} ({})", cause.remedy()))
    };
    ask().context("cannot list this machine's counters")
}
