//! `stagelight run`.

use anyhow::Result;
use stagelight_format::link::{self, triggers};
use tokio::signal::unix::{SignalKind, signal};

use crate::layer::Layer;
use crate::options::LayerOptions;
use crate::program::{Children, CommandLine, Event};
use crate::trigger::Traced;
use crate::{say, signals};

/// Run a program with the layer loaded, for Perfetto to attach to
#[derive(clap::Args)]
#[command(after_help = "Example:
  stagelight run -- vkcube &
  perfetto --txt -c examples/renderstages.pbtxt -o cube.pftrace")]
pub struct Arguments {
    #[command(flatten)]
    program: CommandLine,
    #[command(flatten)]
    options: LayerOptions,
}

pub async fn run(arguments: Arguments) -> Result<u8> {
    arguments.options.settings()?;
    let mut command = arguments.program.command();
    Layer::provide()?.enable(&mut command, &arguments.options);
    command.env_remove(link::SOCKET_VARIABLE);

    let mut children = Children::new()?;
    let mut requests = signal(SignalKind::user_defined1())?;
    let (pid, _) = children.start(&mut command)?;
    loop {
        let event = tokio::select! {
            event = children.event() => event,
            _ = requests.recv() => {
                fire_signal(Traced::connect());
                continue;
            }
        };
        match event {
            Event::Signal(signal) if signals::came_from_terminal(signal) => {}
            Event::Signal(signal) => children.signal(pid, signal),
            Event::Ended => {
                if let Some(code) = children.exit_code(pid) {
                    // Without a traced, nobody is waiting to hear of it.
                    if children.fatal_signal(pid).is_some()
                        && let traced @ Ok(_) = Traced::connect()
                    {
                        fire_signal(traced);
                    }
                    return Ok(code);
                }
            }
        }
    }
}

fn fire_signal(traced: Result<Traced>) {
    if let Err(error) = traced.and_then(|traced| traced.fire(triggers::SIGNAL)) {
        say(format_args!("cannot fire {}: {error:#}", triggers::SIGNAL));
    }
}
