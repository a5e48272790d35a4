//! The data source of the counters, in the config of a recording.

use anyhow::{Result, ensure};
use prost::Message;
use stagelight_format::counters::Selection;
use stagelight_format::link::Source;
use stagelight_protos::perfetto::{DataSourceConfig, TraceConfig};

use super::config::{self, Config};
use super::config_file::ConfigFile;

const NAMES: [&str; 2] = Source::Counters.names();
const STOCK_NAME: &str = Source::Counters.stock_name();
const OWN_NAME: &str = Source::Counters.own_name();

/// Adds what `--counters` chose to `config`. Returns the source's config, if it is ours to check.
pub fn add_to(config: &mut Config, chosen: Option<Selection>) -> Result<Option<DataSourceConfig>> {
    let chosen = chosen.map(|selection| DataSourceConfig {
        name: Some(OWN_NAME.into()),
        gpu_counter_config: Some(selection.to_config()),
        ..DataSourceConfig::default()
    });
    let source = match config {
        Config::Embedded(config) => add_to_embedded(config, chosen)?,
        Config::System(file) => add_to_system(file, chosen)?,
    };
    if let Some(source) = source
        .as_ref()
        .filter(|source| selection(source).is_empty())
    {
        let config = source.gpu_counter_config.as_ref();
        ensure!(
            config.is_some_and(|config| config.counter_period_ns() > 0),
            "{STOCK_NAME} in the config selects no counter: add counter_names or --counters; \
             \"*\" selects all"
        );
        // A period alone asks for whichever harmless sensors there are.
        return Ok(None);
    }
    Ok(source)
}

pub fn selection(source: &DataSourceConfig) -> Selection {
    let config = source.gpu_counter_config.as_ref();
    config.map(Selection::from_config).unwrap_or_default()
}

/// A config may say where to count, and leave what to count to the flag.
fn add_to_embedded(
    config: &mut TraceConfig,
    chosen: Option<DataSourceConfig>,
) -> Result<Option<DataSourceConfig>> {
    let written = merged(config, &NAMES)?;
    let Some(chosen) = chosen else {
        return Ok(written);
    };
    let mut counters = written.unwrap_or_default();
    ensure!(
        selection(&counters).is_empty(),
        "both the config and --counters select counters; drop one of the two"
    );
    counters.merge(&chosen.encode_to_vec()[..])?;
    let is_counters = |source: &DataSourceConfig| NAMES.contains(&source.name());
    let sources = &mut config.data_sources;
    sources.retain(|source| !source.config.as_ref().is_some_and(is_counters));
    sources.push(config::data_source(counters.clone()));
    Ok(Some(counters))
}

fn add_to_system(
    file: &mut ConfigFile,
    chosen: Option<DataSourceConfig>,
) -> Result<Option<DataSourceConfig>> {
    let written = file.parse_known_fields().unwrap_or_default();
    let Some(chosen) = chosen else {
        // Under `traced`, the stock name may mean a driver's own producer, with other counters.
        return merged(&written, &[OWN_NAME]);
    };
    ensure!(
        merged(&written, &NAMES)?.is_none(),
        "both the config and --counters enable {STOCK_NAME}; drop one of the two"
    );
    // In either encoding, what is appended to a message is merged into it.
    match file {
        ConfigFile::Text(text) => *text += &as_text(&chosen),
        ConfigFile::Binary(bytes) => {
            let more = TraceConfig {
                data_sources: vec![config::data_source(chosen.clone())],
                ..TraceConfig::default()
            };
            bytes.extend(more.encode_to_vec());
        }
    }
    Ok(Some(chosen))
}

/// The library would write the names as a list in brackets, which `perfetto` cannot read.
fn as_text(chosen: &DataSourceConfig) -> String {
    let mut names = String::new();
    for name in chosen
        .gpu_counter_config
        .iter()
        .flat_map(|config| &config.counter_names)
    {
        let escaped = name.replace('\\', "\\\\").replace('"', "\\\"");
        names += &format!("counter_names: \"{escaped}\" ");
    }
    let source = format!("name: \"{OWN_NAME}\" gpu_counter_config {{ {names}}}");
    format!("data_sources {{ config {{ {source} }} }}\n")
}

/// Merges all sources that have one of these names into one.
fn merged(config: &TraceConfig, names: &[&str]) -> Result<Option<DataSourceConfig>> {
    let mut merged: Option<DataSourceConfig> = None;
    for source in config::sources(config).filter(|source| names.contains(&source.name())) {
        merged
            .get_or_insert_default()
            .merge(&source.encode_to_vec()[..])?;
    }
    Ok(merged)
}
