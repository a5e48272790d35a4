//! Where the packets of a recording go.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use stagelight_protos::stagelight::Delivery;

use super::flight::FlightRecorder;
use super::merge::Merger;
use super::shaders::Shaders;

pub struct Store<'a> {
    merger: Merger,
    file: File,
    length: u64,
    /// The config allows the file no more bytes than this.
    limit: Option<u64>,
    /// With a flight recorder, the file stays empty until the end.
    flight: Option<FlightRecorder>,
    shaders: &'a mut Shaders,
}

impl<'a> Store<'a> {
    pub fn new(
        file: File,
        limit: Option<u64>,
        flight: Option<FlightRecorder>,
        shaders: &'a mut Shaders,
    ) -> Self {
        Self {
            merger: Merger::default(),
            file,
            length: 0,
            limit,
            flight,
            shaders,
        }
    }

    pub fn dumps_shaders(&self) -> bool {
        self.shaders.is_dumped()
    }

    /// If it fails, the file still ends with a whole packet.
    pub fn add(&mut self, process: u32, mut delivery: Delivery) -> io::Result<()> {
        if self.shaders.take_from(&mut delivery) {
            return Ok(());
        }
        let merged = self.merger.merge(process, &delivery.packets)?;
        if let Some(flight) = &mut self.flight {
            return flight.add(process, &merged, &delivery);
        }
        if self
            .limit
            .is_some_and(|limit| self.length + merged.len() as u64 > limit)
        {
            return Err(io::Error::other("it has reached max_file_size_bytes"));
        }
        let written = self.file.write_all(&merged);
        match written {
            Ok(()) => self.length += merged.len() as u64,
            Err(_) => _ = self.file.set_len(self.length),
        }
        written
    }

    /// Saves that are made while the recording goes on must name the unrecorded processes too.
    pub fn find_unrecorded_in(&mut self, link_directory: &Path) {
        if let Some(flight) = &mut self.flight {
            flight.link_directory = link_directory.into();
        }
    }

    pub fn note_gone(&mut self, process: u32, name: &str, complete: bool) {
        if let Some(flight) = &mut self.flight {
            flight.note_gone(process, name, complete);
        }
    }

    /// Waits for the flight recorder's next save, and makes it. It may be cancelled.
    pub async fn save_when_due(&mut self) {
        match &mut self.flight {
            Some(flight) => flight.save_when_due(self.shaders).await,
            None => std::future::pending().await,
        }
    }

    /// `cause` says why the recording has ended.
    pub fn finish(self, cause: &str) -> io::Result<()> {
        self.flight.map_or(Ok(()), |flight| {
            flight.finish(self.file, cause, self.shaders)
        })
    }
}
