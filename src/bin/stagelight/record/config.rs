//! The Perfetto config of a recording.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage};
use stagelight_format::link::{self, Source};
use stagelight_format::settings::Settings;
use stagelight_format::text_file;
use stagelight_protos::perfetto::trace_config::{Buffer, DataSource, WriteFlushMode};
use stagelight_protos::perfetto::{DataSourceConfig, TraceConfig};

use crate::options::LayerOptions;

pub enum Config {
    Embedded(TraceConfig),
    /// `perfetto` reads it, so it may hold fields that we do not know.
    System(Encoded),
}

pub enum Encoded {
    Text(String),
    Binary(Vec<u8>),
}

impl Config {
    pub fn load(path: Option<&Path>, system: bool, options: &LayerOptions) -> Result<Self> {
        let settings = options.settings()?;
        let Some(path) = path else {
            return Ok(match system {
                true => Self::System(Encoded::Binary(
                    default_for_traced(&settings).encode_to_vec(),
                )),
                false => Self::Embedded(for_embedded(default_for_traced(&settings))),
            });
        };
        let load = || {
            let encoded = read(path)?;
            let parsed = parse(&encoded);
            if let Ok(config) = &parsed {
                ensure!(
                    !system || !config.data_sources.is_empty(),
                    "it enables no data source"
                );
                check_options(config, options)?;
            }
            if system {
                warn_of_foreign_clock(&encoded);
                return Ok(Self::System(encoded));
            }
            check_sources(&encoded, parsed.as_ref().ok())?;
            anyhow::Ok(Self::Embedded(for_embedded(parsed?)))
        };
        load().with_context(|| path.display().to_string())
    }

    /// What each process's embedded service is to run.
    pub fn embedded(&self) -> Option<Vec<u8>> {
        let Self::Embedded(config) = self else {
            return None;
        };
        // The time runs from the program's start, not from each process's.
        let config = TraceConfig {
            duration_ms: None,
            ..config.clone()
        };
        Some(config.encode_to_vec())
    }

    /// Whether the program may come to be asked for this. Under `traced`, any session may ask.
    pub fn may_enable(&self, source: Source) -> bool {
        let Self::Embedded(config) = self else {
            return true;
        };
        let mut sources = config.data_sources.iter().flat_map(|it| &it.config);
        sources.any(|it| Source::named(it.name()) == Some(source))
    }

    pub fn duration(&self) -> Option<Duration> {
        let Self::Embedded(config) = self else {
            return None;
        };
        let milliseconds = config.duration_ms.filter(|&it| it > 0)?;
        Some(Duration::from_millis(milliseconds.into()))
    }
}

fn buffer(size_kb: u32) -> Vec<Buffer> {
    vec![Buffer {
        size_kb: Some(size_kb),
        fill_policy: None,
    }]
}

pub fn source(config: DataSourceConfig) -> DataSource {
    DataSource {
        config: Some(config),
        ..DataSource::default()
    }
}

fn default_for_traced(settings: &Settings) -> TraceConfig {
    let wanted = [
        (Source::Stages, true),
        (Source::Memory, settings.memory),
        (Source::Log, settings.log),
    ];
    let ours_alone = |(it, _): (Source, bool)| DataSourceConfig {
        name: Some(it.names()[1].into()),
        ..DataSourceConfig::default()
    };
    let sources = wanted.into_iter().filter(|it| it.1).map(ours_alone);
    TraceConfig {
        buffers: buffer(128 << 10),
        data_sources: sources.map(source).collect(),
        write_into_file: Some(true),
        file_write_period_ms: Some(250),
        // After two flushes, readers drop a stage that began before them, as a long label does.
        // The layer needs none, but readers count a streamed trace without a period as faulty.
        write_flush_mode: Some(WriteFlushMode::WriteFlushDisabled.into()),
        flush_period_ms: Some(24 * 3600 * 1000),
        ..TraceConfig::default()
    }
}

/// Keeps what says *what* to trace. How it is buffered and written is up to us.
fn for_embedded(config: TraceConfig) -> TraceConfig {
    let sources = config.data_sources.into_iter().filter_map(|it| it.config);
    let in_our_buffer = |config| DataSourceConfig {
        target_buffer: None,
        ..config
    };
    TraceConfig {
        buffers: buffer(link::BUFFER_KB),
        data_sources: sources.map(in_our_buffer).map(source).collect(),
        duration_ms: config.duration_ms,
        incremental_state_config: config.incremental_state_config,
        ..TraceConfig::default()
    }
}

fn read(path: &Path) -> Result<Encoded> {
    let bytes = text_file::read(path)?;
    Ok(match text_file::as_text(&bytes) {
        Some(text) => Encoded::Text(text + "\n"),
        None => Encoded::Binary(bytes),
    })
}

pub fn parse(encoded: &Encoded) -> Result<TraceConfig> {
    let text = match encoded {
        Encoded::Binary(bytes) => {
            return TraceConfig::decode(&bytes[..]).context("not a Perfetto config");
        }
        Encoded::Text(text) => text,
    };
    let pool = DescriptorPool::decode(stagelight_protos::DESCRIPTORS)?;
    let descriptor = pool
        .get_message_by_name("perfetto.TraceConfig")
        .context("no TraceConfig")?;
    let message = DynamicMessage::parse_text_format(descriptor, text).map_err(|error| {
        let label = miette::Diagnostic::labels(&error).and_then(|mut labels| labels.next());
        let offset = label.map_or(text.trim_end().len(), |label| label.offset());
        let line = text_file::line_at(text, offset);
        let hint = match error.to_string().contains("not found") {
            true => "; it is misspelt, or needs --system",
            false => "",
        };
        anyhow!("line {line}: {error}{hint}")
    })?;
    Ok(message.transcode_to()?)
}

/// Perfetto's readers convert every time to the trace's clock but that of a memory event.
fn warn_of_foreign_clock(encoded: &Encoded) {
    let Encoded::Text(text) = encoded else {
        return;
    };
    let sets_clock =
        |line: &str| line.contains("primary_trace_clock") && !line.contains("BOOTTIME");
    let has_memory = quoted_names(text).any(|it| Source::named(it) == Some(Source::Memory));
    if has_memory && without_comments(text).any(sets_clock) {
        crate::say(
            "with this primary_trace_clock, Perfetto shows Vulkan Allocations and Binds at wrong \
             times; the tracks `vulkan memory` are right",
        );
    }
}

fn without_comments(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| line.split('#').next())
}

fn check_sources(encoded: &Encoded, parsed: Option<&TraceConfig>) -> Result<()> {
    let names: Vec<&str> = match (parsed, encoded) {
        (Some(config), _) => {
            let sources = config
                .data_sources
                .iter()
                .filter_map(|it| it.config.as_ref());
            sources.map(DataSourceConfig::name).collect()
        }
        // Another source's own settings stop the parser, and the source is the better thing to name.
        (None, Encoded::Text(text)) => quoted_names(text).collect(),
        (None, Encoded::Binary(_)) => return Ok(()),
    };
    let [ours, _] = Source::Stages.names();
    if let Some(foreign) = names.iter().find(|name| Source::named(name).is_none()) {
        let all = Source::ALL.map(|it| it.names()[0]).join(", ");
        bail!(
            "the data source {foreign:?} needs traced: add --system (without it there are only {all})"
        );
    }
    ensure!(
        parsed.is_none() || !names.is_empty(),
        "it enables no data source: add {ours:?}"
    );
    Ok(())
}

/// The value of each `name: "..."`.
pub fn quoted_names(text: &str) -> impl Iterator<Item = &str> {
    without_comments(text).flat_map(|line| {
        line.match_indices("name").filter_map(move |(at, _)| {
            let whole_word = !line[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_');
            let value = line[at + 4..].trim_start().strip_prefix(':')?.trim_start();
            value
                .strip_prefix('"')?
                .split('"')
                .next()
                .filter(|_| whole_word)
        })
    })
}

fn check_options(config: &TraceConfig, options: &LayerOptions) -> Result<()> {
    let sources = config
        .data_sources
        .iter()
        .filter_map(|it| it.config.as_ref());
    for source in sources.filter(|it| Source::named(it.name()).is_some()) {
        let mut settings = options.settings()?;
        if let Some(error) = link::apply_config(source, &mut settings).into_iter().next() {
            bail!("in legacy_config: {error}");
        }
        if let Some(flag) = options.overridden_by(&settings) {
            bail!("it contradicts {flag}; drop one of the two");
        }
    }
    Ok(())
}
