//! Whether Perfetto's service answers.

use std::io::{self, ErrorKind};

use super::{Diagnosis, Trouble};
use crate::trigger::Traced;

const SUBJECT: &str = "traced";

pub fn examine(diagnosis: &mut Diagnosis) {
    let socket = Traced::socket_name();
    let name = socket.to_string_lossy();
    if name.contains(':') && !name.starts_with(['/', '@']) {
        let cause = format!("{name} is not a Unix socket, and was not tried");
        let remedy = "`perfetto --query` on that machine lists a program that has connected";
        return diagnosis.note(SUBJECT, Trouble::new(cause, remedy));
    }
    let error = match Traced::connect().and_then(|mut traced| traced.introduce()) {
        Ok(_) => {
            diagnosis.ok(SUBJECT, format!("answers at {name}"));
            return examine_client(diagnosis);
        }
        Err(error) => error,
    };
    let cause = format!("{name}: {}", error.root_cause());
    match error.downcast_ref().map(io::Error::kind) {
        Some(ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {
            let cause = format!("is not running at {name}; plain `record` needs none");
            let remedy = "for system traces, start Perfetto's `traced`, or set \
                          PERFETTO_PRODUCER_SOCK_NAME to its socket";
            diagnosis.note(SUBJECT, Trouble::new(cause, remedy));
        }
        Some(ErrorKind::PermissionDenied) => {
            let remedy = "join the group that owns the socket, or start a traced of your own";
            diagnosis.fault(SUBJECT, Trouble::new(cause, remedy));
        }
        _ => {
            let cause = format!("does not answer as it should at {name}: {error}");
            let remedy = "restart it, and check that PERFETTO_PRODUCER_SOCK_NAME names its \
                          producer socket";
            diagnosis.fault(SUBJECT, Trouble::new(cause, remedy));
        }
    }
}

fn examine_client(diagnosis: &mut Diagnosis) {
    let path = std::env::var_os("PATH").unwrap_or_default();
    if !std::env::split_paths(&path).any(|directory| directory.join("perfetto").is_file()) {
        let cause = "there is no `perfetto` command, which `record --system` needs";
        let remedy = "put it on the PATH, or link Perfetto's `tracebox` under that name";
        diagnosis.note(SUBJECT, Trouble::new(cause, remedy));
    }
}
