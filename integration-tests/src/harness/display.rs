//! A screen for programs that need one.

use super::{Lab, Running, eventually};

/// A private X server. It picks a free number itself, so tests cannot race for one.
pub struct Display {
    pub name: String,
    server: Option<Running>,
}

impl Display {
    pub fn start(lab: &Lab) -> Self {
        // That of an earlier server.
        _ = std::fs::remove_file(lab.path("display"));
        let script =
            "exec Xvfb -displayfd 3 -screen 0 1024x768x24 -nolisten tcp -noreset 3>display";
        let server = Some(Running::start(lab.bare(&["sh", "-c", script])));
        let name = eventually("Xvfb to start", || {
            let number = std::fs::read_to_string(lab.path("display")).ok()?;
            Some(format!(":{}", number.strip_suffix('\n')?))
        });
        Self { name, server }
    }
}

impl Drop for Display {
    /// Gently, so that it removes its socket.
    fn drop(&mut self) {
        if let Some(server) = self.server.take() {
            server.signal(libc::SIGTERM);
            server.finish();
        }
    }
}
