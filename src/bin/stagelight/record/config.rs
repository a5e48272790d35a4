//! The Perfetto config of a recording: the default one, or the user's after it has been checked.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use prost::Message;
use stagelight_format::link::{self, Source};
use stagelight_format::settings::Settings;
use stagelight_protos::perfetto::trace_config::{Buffer, DataSource, WriteFlushMode};
use stagelight_protos::perfetto::{DataSourceConfig, TraceConfig};

use super::config_file::ConfigFile;
use crate::options::LayerOptions;
use crate::say;

/// `traced` gets a buffer of this size unless the config has one.
const SYSTEM_BUFFER_KB: u32 = 128 << 10;

/// The tracing service that runs the session.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Service {
    /// Each traced process runs a service of its own.
    Embedded,
    /// The machine's `traced` runs the session.
    System,
}

pub enum Config {
    Embedded(TraceConfig),
    /// The `perfetto` command reads this one, so it may hold fields that we do not know.
    System(ConfigFile),
}

impl Config {
    pub fn load(path: Option<&Path>, service: Service, options: &LayerOptions) -> Result<Self> {
        let settings = options.settings()?;
        let Some(path) = path else {
            let config = default_config(&settings);
            return Ok(match service {
                Service::Embedded => Self::Embedded(for_embedded(config)),
                Service::System => Self::System(ConfigFile::Binary(config.encode_to_vec())),
            });
        };
        let loaded = ConfigFile::read(path).and_then(|file| match service {
            Service::Embedded => Self::embedded_from(&file, options),
            Service::System => Self::system_from(file, options),
        });
        loaded.with_context(|| path.display().to_string())
    }

    /// A program that already runs has its variables, so the options travel in the config.
    pub fn for_running_programs(path: Option<&Path>, options: &LayerOptions) -> Result<ConfigFile> {
        if path.is_some()
            && let Self::System(file) = Self::load(path, Service::System, options)?
        {
            return Ok(file);
        }
        let mut config = default_config(&options.settings()?);
        for source in config
            .data_sources
            .iter_mut()
            .flat_map(|source| &mut source.config)
        {
            source.legacy_config = Some(options.pairs());
        }
        Ok(ConfigFile::Binary(config.encode_to_vec()))
    }

    fn embedded_from(file: &ConfigFile, options: &LayerOptions) -> Result<Self> {
        // A foreign source brings foreign fields, and the source is the better thing to name.
        if let Ok(config) = file.parse_known_fields() {
            check_options(&config, options)?;
            ensure_only_our_sources(&config)?;
        }
        let config = file.parse()?;
        let is_nameless = |source: &DataSourceConfig| source.name().is_empty();
        ensure!(
            !sources(&config).any(is_nameless),
            "a data source has no name"
        );
        ensure!(
            sources(&config).next().is_some(),
            "it enables no data source: add {:?}",
            Source::Stages.stock_name()
        );
        Ok(Self::Embedded(for_embedded(config)))
    }

    fn system_from(mut file: ConfigFile, options: &LayerOptions) -> Result<Self> {
        match file.parse_known_fields() {
            Ok(config) => {
                ensure!(!config.data_sources.is_empty(), "it enables no data source");
                check_options(&config, options)?;
                warn_of_foreign_clock(&file, &config);
                if config.buffers.is_empty() {
                    file.add_buffer(SYSTEM_BUFFER_KB);
                }
            }
            // Perfetto may be newer than our schema, so it has the last word.
            Err(error) => tracing::debug!("the config goes to perfetto unchecked: {error:#}"),
        }
        Ok(Self::System(file))
    }

    /// Returns the encoded config that each process's embedded service is to run.
    pub fn embedded(&self) -> Option<Vec<u8>> {
        let Self::Embedded(config) = self else {
            return None;
        };
        // The time runs from the program's start, not from each process's.
        let config = TraceConfig {
            duration_ms: None,
            max_file_size_bytes: None,
            ..config.clone()
        };
        Some(config.encode_to_vec())
    }

    /// Whether the program may be asked for this source. Under `traced`, any session may ask.
    pub fn may_enable(&self, source: Source) -> bool {
        match self {
            Self::Embedded(config) => enables(config, source),
            Self::System(_) => true,
        }
    }

    /// Whether a frame can be too slow, by an option or by the config of an embedded service.
    pub fn has_slow_frames(&self, options: &LayerOptions) -> Result<bool> {
        let mut settings = options.settings()?;
        if let Self::Embedded(config) = self {
            sources(config).for_each(|source| _ = link::apply_config(source, &mut settings));
        }
        Ok(!settings.slow_frame.is_off())
    }

    /// Whether the config is understood, and does not enable this source.
    pub fn surely_lacks(&self, source: Source) -> bool {
        match self {
            Self::Embedded(config) => !enables(config, source),
            Self::System(file) => file
                .parse_known_fields()
                .is_ok_and(|config| !enables(&config, source)),
        }
    }

    /// Returns the limit on the file that we have to enforce. `traced` enforces its own.
    pub fn max_file_size(&self) -> Option<u64> {
        let Self::Embedded(config) = self else {
            return None;
        };
        config.max_file_size_bytes.filter(|&bytes| bytes > 0)
    }

    /// Returns the time limit that we have to enforce. `traced` enforces its own.
    pub fn duration(&self) -> Option<Duration> {
        let Self::Embedded(config) = self else {
            return None;
        };
        let milliseconds = config.duration_ms();
        (milliseconds > 0).then(|| Duration::from_millis(milliseconds.into()))
    }

    pub fn log(&self) {
        match self {
            Self::Embedded(config) => log_message("the embedded services", config),
            Self::System(ConfigFile::Text(text)) => tracing::debug!("config for traced:\n{text}"),
            Self::System(binary) => log_message("traced", &binary.parse().unwrap_or_default()),
        }
    }
}

fn log_message(service: &str, config: &TraceConfig) {
    tracing::debug!(
        "config for {service}: {}",
        super::config_file::as_text(config)
    );
}

pub fn sources(config: &TraceConfig) -> impl Iterator<Item = &DataSourceConfig> {
    config.data_sources.iter().flat_map(|source| &source.config)
}

fn enables(config: &TraceConfig, wanted: Source) -> bool {
    sources(config).any(|source| Source::named(source.name()) == Some(wanted))
}

pub fn one_buffer(size_kb: u32) -> Vec<Buffer> {
    vec![Buffer {
        size_kb: Some(size_kb),
        ..Buffer::default()
    }]
}

pub fn data_source(config: DataSourceConfig) -> DataSource {
    DataSource {
        config: Some(config),
        ..DataSource::default()
    }
}

fn default_config(settings: &Settings) -> TraceConfig {
    let mut wanted = vec![Source::Stages];
    wanted.extend(settings.memory.then_some(Source::Memory));
    wanted.extend(settings.log.then_some(Source::Log));
    wanted.extend(settings.telemetry.then_some(Source::Telemetry));
    let ours_alone = |source: Source| DataSourceConfig {
        name: Some(source.own_name().into()),
        ..DataSourceConfig::default()
    };
    TraceConfig {
        buffers: one_buffer(SYSTEM_BUFFER_KB),
        data_sources: wanted
            .into_iter()
            .map(ours_alone)
            .map(data_source)
            .collect(),
        write_into_file: Some(true),
        file_write_period_ms: Some(250),
        // After two flushes, readers drop a stage that began before them, as a long label does.
        // The layer needs none, but readers count a streamed trace without a period as faulty.
        write_flush_mode: Some(WriteFlushMode::WriteFlushDisabled.into()),
        flush_period_ms: Some(24 * 3600 * 1000),
        ..TraceConfig::default()
    }
}

/// Keeps the fields that say what to trace. How it is buffered and written is up to us.
fn for_embedded(config: TraceConfig) -> TraceConfig {
    let in_our_buffer = |source: &DataSourceConfig| DataSourceConfig {
        target_buffer: None,
        target_buffer_name: None,
        ..source.clone()
    };
    TraceConfig {
        buffers: one_buffer(link::BUFFER_KB),
        data_sources: sources(&config)
            .map(in_our_buffer)
            .map(data_source)
            .collect(),
        duration_ms: config.duration_ms,
        max_file_size_bytes: config.max_file_size_bytes,
        incremental_state_config: config.incremental_state_config,
        ..TraceConfig::default()
    }
}

/// Perfetto's readers convert every time to the trace's clock, except that of a memory event.
fn warn_of_foreign_clock(file: &ConfigFile, config: &TraceConfig) {
    let clock = file.written_value(&["builtin_data_sources", "primary_trace_clock"]);
    let is_foreign = clock.is_some_and(|clock| clock != "BUILTIN_CLOCK_BOOTTIME");
    if is_foreign && enables(config, Source::Memory) {
        say(
            "with this primary_trace_clock, Perfetto shows Vulkan Allocations and Binds at wrong \
             times; the tracks `vulkan memory` are right",
        );
    }
}

fn ensure_only_our_sources(config: &TraceConfig) -> Result<()> {
    let mut names = sources(config).map(DataSourceConfig::name);
    // A source without a name has most likely misspelt the field, which the parser will report.
    if let Some(foreign) = names.find(|name| !name.is_empty() && Source::named(name).is_none()) {
        let ours = Source::ALL.map(Source::stock_name).join(", ");
        bail!(
            "the data source {foreign:?} needs traced: add --system (without it there are only {ours})"
        );
    }
    Ok(())
}

/// Fails if a source's `legacy_config` is not valid, or would override a flag.
fn check_options(config: &TraceConfig, options: &LayerOptions) -> Result<()> {
    for source in sources(config).filter(|source| Source::named(source.name()).is_some()) {
        let mut settings = options.settings()?;
        if let Some(error) = link::apply_config(source, &mut settings).first() {
            bail!("in legacy_config: {error}");
        }
        if let Some(flag) = options.overridden_by(&settings) {
            bail!("it contradicts {flag}; drop one of the two");
        }
    }
    Ok(())
}
