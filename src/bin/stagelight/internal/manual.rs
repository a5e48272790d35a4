//! Man pages and shell completions, made from the definition of the command line.

use std::fs;
use std::path::Path;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

const COMPLETIONS: [(Shell, &str, &str); 3] = [
    (Shell::Bash, "bash-completion/completions", "stagelight"),
    (Shell::Fish, "fish/vendor_completions.d", "stagelight.fish"),
    (Shell::Zsh, "zsh/vendor-completions", "_stagelight"),
];

pub fn write(share: &Path) -> Result<()> {
    let pages = share.join("man/man1");
    fs::create_dir_all(&pages)?;
    clap_mangen::generate_to(crate::Cli::command(), pages)?;
    for (shell, directory, name) in COMPLETIONS {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut crate::Cli::command(), "stagelight", &mut script);
        fs::create_dir_all(share.join(directory))?;
        fs::write(share.join(directory).join(name), script)?;
    }
    Ok(())
}
