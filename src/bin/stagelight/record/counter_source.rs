//! The counters' data source in the config of a recording.

use anyhow::{Result, ensure};
use prost::Message;
use stagelight_format::counters::Selection;
use stagelight_format::link::Source;
use stagelight_protos::perfetto::{DataSourceConfig, TraceConfig};

use super::config::{self, Config, Encoded};

const NAMES: [&str; 2] = Source::Counters.names();

/// Puts what `--counters` chose into `config`. Returns the source's config, if it is ours to check.
pub fn settle(config: &mut Config, chosen: Option<Selection>) -> Result<Option<DataSourceConfig>> {
    let chosen = chosen.map(|it| DataSourceConfig {
        name: Some(NAMES[1].into()),
        gpu_counter_config: Some(it.to_config()),
        ..DataSourceConfig::default()
    });
    let source = match config {
        Config::Embedded(config) => in_embedded(config, chosen)?,
        Config::System(encoded) => in_system(encoded, chosen)?,
    };
    ensure!(
        source.as_ref().is_none_or(|it| !selection(it).is_empty()),
        "{} in the config selects no counter: add counter_names or --counters; \"*\" selects all",
        NAMES[0]
    );
    Ok(source)
}

pub fn selection(source: &DataSourceConfig) -> Selection {
    let config = source.gpu_counter_config.as_ref();
    config.map(Selection::from_config).unwrap_or_default()
}

/// A config may say where to count, and leave what to count to the flag.
fn in_embedded(
    config: &mut TraceConfig,
    chosen: Option<DataSourceConfig>,
) -> Result<Option<DataSourceConfig>> {
    let written = merged(config, &NAMES)?;
    let Some(chosen) = chosen else {
        return Ok(written);
    };
    let mut source = written.unwrap_or_default();
    ensure!(
        selection(&source).is_empty(),
        "both the config and --counters select counters; drop one of the two"
    );
    source.merge(&chosen.encode_to_vec()[..])?;
    let sources = &mut config.data_sources;
    sources.retain(|it| it.config.iter().all(|it| !NAMES.contains(&it.name())));
    sources.push(config::source(source.clone()));
    Ok(Some(source))
}

/// Under `traced`, the plain name may mean a driver's own producer, with counters of its own.
fn in_system(
    encoded: &mut Encoded,
    chosen: Option<DataSourceConfig>,
) -> Result<Option<DataSourceConfig>> {
    let parsed = config::parse(encoded).unwrap_or_default();
    let Some(chosen) = chosen else {
        return merged(&parsed, &NAMES[1..]);
    };
    let named_in_text = matches!(encoded, Encoded::Text(text)
        if config::quoted_names(text).any(|it| NAMES.contains(&it)));
    ensure!(
        !named_in_text && merged(&parsed, &NAMES)?.is_none(),
        "both the config and --counters enable {}; drop one of the two",
        NAMES[0]
    );
    match encoded {
        Encoded::Text(text) => *text += &as_text(&chosen),
        Encoded::Binary(bytes) => {
            let more = TraceConfig {
                data_sources: vec![config::source(chosen.clone())],
                ..TraceConfig::default()
            };
            bytes.extend(more.encode_to_vec());
        }
    }
    Ok(Some(chosen))
}

/// By hand, because `perfetto` cannot read the lists that protobuf's text format allows.
fn as_text(chosen: &DataSourceConfig) -> String {
    let names = (chosen.gpu_counter_config.iter()).flat_map(|it| &it.counter_names);
    let escaped = names.map(|it| it.replace('\\', "\\\\").replace('"', "\\\""));
    let names: String = escaped
        .map(|it| format!("counter_names: \"{it}\" "))
        .collect();
    let source = format!(
        "name: \"{}\" gpu_counter_config {{ {names}}}",
        chosen.name()
    );
    format!("data_sources {{ config {{ {source} }} }}\n")
}

/// The sources of these names as one.
fn merged(config: &TraceConfig, names: &[&str]) -> Result<Option<DataSourceConfig>> {
    let sources = config.data_sources.iter().flat_map(|it| &it.config);
    let sources = sources.filter(|it| names.contains(&it.name()));
    let bytes: Vec<_> = sources.flat_map(Message::encode_to_vec).collect();
    let any = (!bytes.is_empty()).then_some(&bytes[..]);
    Ok(any.map(DataSourceConfig::decode).transpose()?)
}
