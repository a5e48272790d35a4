//! Gathers the layer's notices of which counters it collects, and which it leaves out.

use stagelight_format::facts::CounterNotice;
use stagelight_format::level::Boundary;
use stagelight_format::released_names::ShownNotice;

use crate::numbered::Numbered;
use crate::trace::Counters;

/// Each notice is kept once, although the layer repeats it often.
#[derive(Default)]
pub struct CounterNotices {
    pub typed: Numbered<CounterNotice>,
    /// A trace of the first release has only these.
    pub shown: Numbered<ShownNotice>,
}

impl CounterNotices {
    /// This must wait for the end of the trace, when all values have been read.
    pub fn declare_to(self, counters: &mut Counters) {
        let shown = &self.shown.values;
        let with_values = counters.notes.collected.iter();
        let known_names: Vec<&str> = with_values
            .map(|counter| counter.name.as_str())
            .chain(shown.iter().flat_map(ShownNotice::names_with_commas))
            .collect();
        let mut notices = self.typed.values;
        notices.extend(shown.iter().map(|notice| notice.facts(&known_names)));

        for notice in notices.iter().filter(|notice| notice.left_out.is_none()) {
            if notice.boundary.is_some() {
                counters.notes.boundary = Some(Boundary::from(notice.boundary()).name().into());
            }
            counters.notes.disturbs_timing |= notice.disturbs_timing;
        }

        // The order of the names in a report must not depend on which process wrote first.
        notices.sort_by(|one, other| one.counters.cmp(&other.counters));
        let (mut collected, mut summable, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
        for notice in notices {
            if notice.left_out.is_some() {
                left_out.extend(notice.counters);
            } else {
                collected.extend(notice.counters);
                summable.extend(notice.summable);
            }
        }
        counters.declare(&collected, &summable, &left_out);
    }
}
