//! The layer's options as flags.

use std::env;
use std::fs::File;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use stagelight_format::settings::{Definition, OPTIONS, Problems, Settings, Values};
use tracing::level_filters::LevelFilter;

/// Returns the settings that the layer will take from the settings file and from variables.
pub fn from_environment() -> (Settings, Problems) {
    let mut settings = Settings::default();
    let problems = settings.apply_environment(
        |name| env::var_os(name),
        |path| path.is_file().then(|| File::open(path)),
    );
    (settings, problems)
}

/// Every subcommand takes this option, because it shows the command's diagnostics too.
const VERBOSE: &str = "verbose";

pub fn verbose_flag() -> Arg {
    let option = Definition::named(VERBOSE).expect("the table of options has it");
    flag(option).global(true)
}

/// Returns how much the user wants to see of the command's diagnostics.
pub fn diagnostics_level(matches: &ArgMatches) -> LevelFilter {
    // The commands that start a program refuse bad settings, and the others have no use for them.
    let (mut settings, _problems) = from_environment();
    let flags = matches.subcommand().map_or(matches, |(_, flags)| flags);
    for key in [VERBOSE, "log"] {
        if let Ok(Some(value)) = flags.try_get_one::<String>(key) {
            _ = settings.apply(key, value);
        }
    }
    settings.diagnostics()
}

/// The options that were given, with their values.
#[derive(Debug, Default)]
pub struct LayerOptions(Vec<(&'static Definition, String)>);

impl LayerOptions {
    /// Returns the variables that pass the options to the layer.
    pub fn variables(&self) -> impl Iterator<Item = (String, &str)> {
        self.0
            .iter()
            .map(|(option, value)| (option.variable(), value.as_str()))
    }

    /// Returns the options as another command takes them.
    pub fn flags(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(as_flag)
    }

    /// Returns the options as a config's `legacy_config` takes them.
    pub fn pairs(&self) -> String {
        let pair = |(option, value): &(&Definition, String)| {
            let quote = if value.contains('"') { '\'' } else { '"' };
            format!("{}={quote}{value}{quote} ", option.key)
        };
        self.0.iter().map(pair).collect()
    }

    /// Returns the settings as the layer will see them. A bad one is an error here, where it can
    /// still be mended.
    pub fn settings(&self) -> anyhow::Result<Settings> {
        let (mut settings, problems) = from_environment();
        if let Some(error) = problems.errors.into_iter().next() {
            return Err(error.into());
        }
        for (option, value) in &self.0 {
            option.apply(&mut settings, option.key, value)?;
        }
        Ok(settings)
    }

    pub fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|(option, _)| option.flag() == flag)
    }

    /// Returns the first flag whose value `settings` does not have.
    pub fn overridden_by(&self, settings: &Settings) -> Option<String> {
        let differs = |(option, value): &&(&Definition, String)| {
            let mut wanted = *settings;
            option.apply(&mut wanted, option.key, value).is_ok() && wanted != *settings
        };
        self.0.iter().find(differs).map(as_flag)
    }
}

fn as_flag((option, value): &(&Definition, String)) -> String {
    format!("--{}={value}", option.flag())
}

fn flag(option: &'static Definition) -> Arg {
    let check = |value: &str| {
        let checked = option.apply(&mut Settings::default(), option.key, value);
        checked.map(|()| value.to_owned())
    };
    let default = match option.default {
        "" => String::new(),
        value => format!(" [default: {value}]"),
    };
    let flag = Arg::new(option.key)
        .long(option.flag())
        .help(format!(
            "{}{default} [env: {}]",
            option.help,
            option.variable()
        ))
        .value_parser(check);
    match option.values {
        Values::Level => flag.value_name("LEVEL"),
        Values::Boundary => flag.value_name("BOUNDARY"),
        Values::Ordinal => flag.value_name("N"),
        Values::Text => flag.value_name("TEXT"),
        Values::Duration => flag.value_name("TIME"),
        Values::FrameLimit => flag.value_name("LIMIT"),
        Values::Switch | Values::SwitchOrLogLevel => flag
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true"),
    }
}

impl Args for LayerOptions {
    fn augment_args(command: Command) -> Command {
        let options = OPTIONS.iter().filter(|option| option.key != VERBOSE);
        command.args(options.map(|option| flag(option).help_heading("Layer options")))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for LayerOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |option: &'static Definition| {
            Some((option, matches.get_one::<String>(option.key)?.clone()))
        };
        Ok(Self(OPTIONS.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
