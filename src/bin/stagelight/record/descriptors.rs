//! Each traced process takes one of our descriptors, so we may need more than the usual 1,024.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Raises our limit as far as it goes, and has the program start with the one that we had.
pub fn raise_limit_except_for(command: &mut Command) {
    static INHERITED: OnceLock<Rlimit> = OnceLock::new();
    let inherited = *INHERITED.get_or_init(|| getrlimit(Resource::Nofile));
    let raised = Rlimit {
        current: inherited.maximum,
        ..inherited
    };
    _ = setrlimit(Resource::Nofile, raised);
    let restore = move || Ok(setrlimit(Resource::Nofile, inherited)?);
    #[expect(unsafe_code, reason = "only the child can set its own limit in time")]
    // SAFETY: the closure makes one system call, which is safe after a fork.
    unsafe {
        command.pre_exec(restore)
    };
}
