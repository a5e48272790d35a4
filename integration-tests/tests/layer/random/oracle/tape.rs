//! One queue's commands as the driver ran them, with the layer's among the program's.

use sim_driver::Record;
use sim_driver::record::Command;

use crate::random::program::Queue;

pub const MARKER: &str = "vkCmdInsertDebugUtilsLabelEXT";

pub struct Tape<'a> {
    commands: Vec<&'a Command>,
    next: usize,
    /// When the last of the program's commands that moved the position ended.
    settled: u64,
}

impl<'a> Tape<'a> {
    pub fn of(record: &'a Record, queue: Queue) -> Self {
        let batches = record.batches.iter();
        let batches = batches.filter(|it| (it.family, it.queue) == (queue.family, queue.index));
        Self {
            commands: batches.flat_map(|batch| &batch.commands).collect(),
            next: 0,
            settled: 0,
        }
    }

    /// Finds the program's next command, and counts the timestamps on the way to it.
    pub fn wind_to(&mut self, name: &str) -> Result<(&'a Command, usize), String> {
        let mut timestamps = 0;
        while let Some(&command) = self.commands.get(self.next) {
            self.next += 1;
            let marked = || (self.commands.get(self.next)).is_some_and(|it| it.name == MARKER);
            if command.name == name && (name != Command::BEGIN_BUFFER || marked()) {
                return Ok((command, timestamps));
            }
            timestamps += usize::from(command.timestamp.is_some());
            let harmless = [
                "Timestamp",
                "Query",
                "CopyBuffer",
                "Barrier",
                "Command",
                "BufferMarker",
            ];
            if !harmless.iter().any(|part| command.name.contains(part)) {
                return Err(format!(
                    "the driver ran {} where {name} was due",
                    command.name
                ));
            }
        }
        Err(format!("the driver never ran {name}"))
    }

    pub fn settle(&mut self, time: u64) {
        self.settled = time;
    }

    pub fn settled(&self) -> u64 {
        self.settled
    }
}
