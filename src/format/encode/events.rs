//! Events as Perfetto's messages.

use super::fields::{GpuLogSeverity, GpuPacket, Log, Memory, Operation, Origin};
use super::sequence::PacketSink;
use super::tracks::{TrackPackets, Unit};
use crate::timeline::{Event, LogLine, MemoryChange, Resource, Severity};

impl<S: PacketSink> TrackPackets<'_, S> {
    pub fn event(&mut self, event: &Event) {
        match event {
            Event::Call(call) => self.call(call),
            Event::Instant(moment) => self.moment(moment),
            Event::Log(line) => self.log_line(line),
            Event::Memory(change) => {
                self.memory_change(change);
                self.memory_totals(&change.totals, change.time);
            }
        }
    }

    /// Perfetto's own sums mix processes, and lose their start when a ring buffer wraps.
    pub fn memory_totals(&mut self, totals: &[(impl AsRef<str>, u64)], time: u64) {
        for (name, bytes) in totals {
            self.counter((name.as_ref(), Unit::UnitSizeBytes), time, *bytes, None);
        }
    }

    fn log_line(&mut self, line: &LogLine) {
        let severity = match line.severity {
            Severity::Verbose => GpuLogSeverity::LogSeverityVerbose,
            Severity::Info => GpuLogSeverity::LogSeverityInfo,
            Severity::Warning => GpuLogSeverity::LogSeverityWarning,
            Severity::Error => GpuLogSeverity::LogSeverityError,
        };
        let process = self.process;
        self.item.write(line.time, |packet, _| {
            packet.message(GpuPacket::GpuLog, |log| {
                log.uint(Log::Severity, severity as u32);
                // All processes share one track.
                let (tag, name, pid) = (line.tag, &process.name, process.pid);
                log.formatted(Log::Tag, format_args!("{tag} · {name} {pid}"));
                log.text(Log::LogMessage, &line.text);
            });
        });
    }

    fn memory_change(&mut self, change: &MemoryChange) {
        let (allocation, pid) = (&change.allocation, self.process.pid);
        let (origin, object) = match change.resource {
            None => (Origin::SourceDeviceMemory, allocation.memory),
            Some((Resource::Buffer(handle), _)) => (Origin::SourceBuffer, handle),
            Some((Resource::Image(handle), _)) => (Origin::SourceImage, handle),
        };
        let operation = match (change.resource, change.released) {
            (None, false) => Operation::OpCreate,
            (None, true) => Operation::OpDestroy,
            (Some(_), false) => Operation::OpBind,
            (Some(_), true) => Operation::OpDestroyBound,
        };
        self.item.write(change.time, |packet, _| {
            packet.message(GpuPacket::VulkanMemoryEvent, |event| {
                event.uint(Memory::Source, origin as u32);
                event.uint(Memory::Operation, operation as u32);
                event.uint(Memory::Timestamp, change.time);
                event.uint(Memory::Pid, pid);
                event.uint(Memory::MemorySize, allocation.bytes);
                event.uint(Memory::MemoryType, allocation.memory_type);
                event.uint(Memory::Heap, allocation.heap);
                event.fixed(Memory::Device, allocation.device);
                event.fixed(Memory::DeviceMemory, allocation.memory);
                event.fixed(Memory::ObjectHandle, object);
                if let Some((_, offset)) = change.resource {
                    event.fixed(Memory::MemoryAddress, offset);
                }
            });
        });
    }
}
