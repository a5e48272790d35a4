//! `stagelight run`.

use anyhow::Result;
use stagelight::link;

use crate::layer::Layer;
use crate::options::LayerOptions;
use crate::program::{self, Children, CommandLine, Event};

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
    Layer::unpack()?.enable(&mut command, &arguments.options);
    command.env_remove(link::SOCKET_VARIABLE);

    let mut children = Children::new()?;
    let (pid, _) = children.start(&mut command)?;
    loop {
        match children.event().await {
            Event::Signal(signal) if program::came_from_terminal(signal) => {}
            Event::Signal(signal) => children.signal(pid, signal),
            Event::Ended => {
                if let Some(code) = children.exit_code(pid) {
                    return Ok(code);
                }
            }
        }
    }
}
