//! The flags with which `report` and `diff` choose stages.

use anyhow::{Result, ensure};
use stagelight_analysis::{Filter, Pattern, text};

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Only stages whose name fits this glob
    #[arg(long, value_name = "GLOB")]
    name: Option<Pattern>,
    /// Only stages of this kind, such as label or dispatch
    #[arg(long, value_parser = Filter::parse_kind)]
    kind: Option<&'static str>,
    /// Only queues whose name fits this glob
    #[arg(long, value_name = "GLOB")]
    queue: Option<Pattern>,
    /// Only processes whose name or id fits this glob
    #[arg(long, value_name = "GLOB")]
    process: Option<Pattern>,
    /// Only stages inside a label whose name fits this glob
    #[arg(long, value_name = "GLOB")]
    within: Option<Pattern>,
    /// Only stages that start this long after the first, or later
    #[arg(long, value_name = "TIME", value_parser = text::parse_time)]
    from: Option<u64>,
    /// Only stages that start less than this long after the first
    #[arg(long, value_name = "TIME", value_parser = text::parse_time)]
    to: Option<u64>,
}

impl Filters {
    pub fn into_filter(self) -> Result<Filter> {
        ensure!(
            self.to.is_none_or(|to| self.from.unwrap_or(0) < to),
            "--to must be later than --from"
        );
        let mut filter = Filter::default();
        filter.name = self.name;
        filter.kind = self.kind;
        filter.queue = self.queue;
        filter.process = self.process;
        filter.within = self.within;
        filter.from = self.from;
        filter.to = self.to;
        Ok(filter)
    }
}
