//! The layer's options as flags.

use std::env;
use std::fs::File;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use stagelight_format::settings::{Definition, OPTIONS, Problems, Settings, Values};

/// Returns the settings that the layer will take from the settings file and from variables.
pub fn from_environment() -> (Settings, Problems) {
    let mut settings = Settings::default();
    let problems = settings.apply_environment(
        |name| env::var_os(name),
        |path| path.is_file().then(|| File::open(path)),
    );
    (settings, problems)
}

/// The options that were given, with their values.
#[derive(Debug, Default)]
pub struct LayerOptions(Vec<(&'static Definition, String)>);

impl LayerOptions {
    /// The variables that pass them to the layer.
    pub fn variables(&self) -> impl Iterator<Item = (String, &str)> {
        (self.0.iter()).map(|(option, value)| (option.variable(), value.as_str()))
    }

    /// As the layer will see them. A bad setting is an error here, where it can still be mended.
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
        self.0.iter().any(|it| it.0.flag() == flag)
    }

    /// The first flag whose value `settings` does not have.
    pub fn overridden_by(&self, settings: &Settings) -> Option<String> {
        let differs = |(option, value): &&(&Definition, String)| {
            let mut wanted = *settings;
            option.apply(&mut wanted, option.key, value).is_ok() && wanted != *settings
        };
        let (option, value) = self.0.iter().find(differs)?;
        Some(format!("--{}={value}", option.flag()))
    }
}

impl Args for LayerOptions {
    fn augment_args(command: Command) -> Command {
        command.args(OPTIONS.iter().map(|option| {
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
                .help_heading("Layer options")
                .value_parser(check);
            match option.values {
                Values::Level => flag.value_name("LEVEL"),
                Values::Boundary => flag.value_name("BOUNDARY"),
                Values::Ordinal => flag.value_name("N"),
                Values::Text => flag.value_name("TEXT"),
                Values::Duration => flag.value_name("TIME"),
                Values::Switch | Values::SwitchOrLogLevel => {
                    (flag.value_name("BOOL").num_args(0..=1))
                        .require_equals(true)
                        .default_missing_value("true")
                }
            }
        }))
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
