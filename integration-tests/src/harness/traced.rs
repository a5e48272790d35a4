//! A real `traced` on a lab's private sockets.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Lab, Running, Trace, eventually};

const OUR_SOURCE: &str = "gpu.renderstages.stagelight";

/// A config that enables `gpu.renderstages`, with these lines inside the data source's config.
pub fn config(source: &str) -> String {
    format!(
        r#"buffers {{ size_kb: 65536 }} data_sources {{ config {{ name: "gpu.renderstages" {source} }} }}"#
    )
}

pub struct Traced<'a> {
    lab: &'a Lab,
    pub service: Running,
}

impl<'a> Traced<'a> {
    pub fn start(lab: &'a Lab) -> Self {
        let traced = Self {
            lab,
            service: Running::start(lab.command("traced")),
        };
        eventually("traced to answer", || traced.query());
        traced
    }

    fn query(&self) -> Option<String> {
        let finished = Running::start(
            self.lab
                .without_launcher(&["perfetto", "--query", "--long"]),
        )
        .finish();
        finished.status.success().then_some(finished.stdout)
    }

    fn has_source(&self, name: &str) -> bool {
        self.query().is_some_and(|state| state.contains(name))
    }

    /// Waits until some producer has registered this data source.
    pub fn wait_for_source(&self, name: &str) {
        eventually(name, || self.has_source(name).then_some(()));
    }

    /// Whether some program has registered our data sources.
    pub fn has_producer(&self) -> bool {
        self.has_source(OUR_SOURCE)
    }

    pub fn wait_for_producer(&self) {
        self.wait_for_source(OUR_SOURCE);
    }

    /// Returns once the data sources that are registered have started.
    pub fn session(&self, config: &str) -> Session {
        static SESSIONS: AtomicU32 = AtomicU32::new(0);
        let name = format!("session-{}", SESSIONS.fetch_add(1, Ordering::Relaxed));
        let path = self.lab.path(&format!("{name}.pftrace"));
        std::fs::write(self.lab.path(&name), config).unwrap();
        let script = format!(
            "exec perfetto --txt -c {name} -o {name}.pftrace --notify-fd 3 3>{name}.started"
        );
        let client = Running::start(self.lab.without_launcher(&["sh", "-c", &script]));
        let started = || {
            std::fs::read(self.lab.path(&format!("{name}.started")))
                .ok()?
                .pop()
        };
        assert_eq!(
            eventually(&format!("{name} to start: {config}"), started),
            0
        );
        let query = self.lab.without_launcher(&["perfetto", "--query"]);
        Session {
            client,
            path,
            query,
        }
    }
}

pub struct Session {
    client: Running,
    path: PathBuf,
    query: Command,
}

impl Session {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Waits until it ends by itself, and returns the trace file.
    #[track_caller]
    pub fn wait(self) -> PathBuf {
        self.client.finish_cleanly();
        self.path
    }

    /// Returns the trace file.
    #[track_caller]
    pub fn stop_unread(mut self) -> PathBuf {
        // Until traced has noticed that a program is gone, it would wait for that to flush.
        self.query.output().unwrap();
        self.client.signal(libc::SIGINT);
        self.wait()
    }

    #[track_caller]
    pub fn stop(self) -> Trace {
        Trace::load(&self.stop_unread())
    }
}
