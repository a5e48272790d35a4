//! The lists of counters' names in the layer's notices.

use std::collections::BTreeSet;

use stagelight_format::trace_names::notice;

use crate::trace::Counters;

/// Holds each list as the layer wrote it. They are sets, because the layer repeats them often.
#[derive(Default)]
pub struct CounterLists {
    pub collected: BTreeSet<String>,
    pub summable: BTreeSet<String>,
    pub left_out: BTreeSet<String>,
    pub with_commas: BTreeSet<String>,
}

impl CounterLists {
    pub fn declare_to(&self, counters: &mut Counters) {
        // In an older trace, a name with a comma is known only if it has values.
        let with_values = counters
            .notes
            .collected
            .iter()
            .map(|counter| counter.name.as_str());
        let known = with_values.chain(self.with_commas.iter().flat_map(|names| names.lines()));
        let names_in = |lists: &BTreeSet<String>| -> Vec<String> {
            lists
                .iter()
                .flat_map(|list| notice::split(list, known.clone()))
                .collect()
        };
        let [collected, summable, left_out] =
            [&self.collected, &self.summable, &self.left_out].map(names_in);
        counters.declare(&collected, &summable, &left_out);
    }
}
