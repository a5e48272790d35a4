//! Encodes what a trace tells besides stages: events, accounts and notices about counters.

use std::sync::Arc;

use stagelight_protos::facts::account::Subject;
use stagelight_protos::fields::{GpuLog, Shaders, TracePacket, TrackDescriptor, VulkanMemoryEvent};
use stagelight_protos::perfetto::counter_descriptor::Unit::{SizeBytes, TimeNs};
use stagelight_protos::perfetto::gpu_log;
use stagelight_protos::perfetto::vulkan_memory_event::{Operation, Source};

use super::sequence::PacketSink;
use super::tracks::{SliceBegin, ThreadTrack, TrackPackets, Unit};
use super::wire::Encoder;
use crate::facts::{Account, CounterNotice, MemoryCensus, ProcessTime, ThreadTimes};
use crate::timeline::{
    Call, Event, InstantEvent, LogLine, MemoryChange, MemoryTrack, Resource, Severity,
};
use crate::trace_names::{self, SEPARATOR, category, group, notice};

impl<S: PacketSink> TrackPackets<'_, S> {
    pub fn event(&mut self, event: &Event) {
        match event {
            Event::Call(call) => self.call(call),
            Event::Instant(instant) => self.instant(instant, |packet| {
                if let Some(hang) = &instant.hang {
                    packet.whole_message(TracePacket::StagelightHang, hang);
                }
            }),
            Event::Log(line) => self.log_line(line, None),
            Event::Memory(change) => {
                self.memory_change(change);
                self.memory_totals(&change.totals, change.time);
            }
            Event::Pipeline(time, pipeline) => self.group.write(*time, |packet, _| {
                packet.message(TracePacket::StagelightShaders, |shaders| {
                    shaders.whole_message(Shaders::Pipelines, &**pipeline);
                });
            }),
            Event::MemoryTotals(time, totals) => self.memory_totals(totals, *time),
            Event::MemoryCensus(time, census) => {
                let census = MemoryCensus {
                    pid: self.process.pid,
                    ..MemoryCensus::clone(census)
                };
                self.group.write(*time, |packet, _| {
                    packet.whole_message(TracePacket::StagelightMemoryCensus, &census);
                });
            }
        }
    }

    fn call(&mut self, call: &Call) {
        let thread = ThreadTrack {
            id: call.thread.id,
            name: &call.thread.name,
            original_id: None,
        };
        let track = self.thread_track(thread, call.start);
        let begin = SliceBegin {
            time: call.start,
            name: &call.name,
            category: call.category,
            arguments: &call.arguments,
            submitted: &call.submitted,
            awaited: &call.awaited,
        };
        self.begin_slice(track, &begin, |packet| {
            if call.thread_times != ThreadTimes::default() {
                packet.whole_message(TracePacket::StagelightThreadTimes, &call.thread_times);
            }
        });
        self.end_slice(track, call.end);
    }

    /// Writes how long the process's threads have run together.
    pub fn process_time(&mut self, time: u64, running_ns: u64) {
        let facts = ProcessTime {
            pid: self.process.pid,
            running_ns,
        };
        self.group.write(time, |packet, _| {
            packet.whole_message(TracePacket::StagelightProcessTime, &facts);
        });
    }

    /// Writes the value of an account. The category marks a process's last values.
    pub fn account(&mut self, account: &Account, time: u64, value: u64, category: Option<&str>) {
        let unit = match account.subject() {
            Subject::ClockError => Unit::Known(TimeNs),
            subject => Unit::Named(trace_names::account_unit(subject)),
        };
        let name = trace_names::account(account);
        // The track of the stages also says that a process has ended, so it is written even as 0.
        if !self.group.is_shown(self.process.track_uuid(&name), value)
            && account.subject() != Subject::StagesWritten
        {
            return;
        }
        let track = self.counter_track(&name, &[group::ACCOUNTS], unit, time, |descriptor| {
            descriptor.whole_message(TrackDescriptor::StagelightAccount, account);
        });
        self.counter_value(track, time, value, category);
    }

    /// Writes absolute totals, because Perfetto's own sums mix processes, and lose their start when
    /// a ring buffer wraps.
    pub fn memory_totals(&mut self, totals: &[(Arc<MemoryTrack>, u64)], time: u64) {
        for (total, bytes) in totals {
            let is_shown = self
                .group
                .is_shown(self.process.track_uuid(&total.name), *bytes);
            // Even without a value, the track of all heaps tells readers that memory was watched.
            if !is_shown && total.heap_group.is_some() {
                continue;
            }
            let groups = match &total.heap_group {
                Some(heap) => &[group::HEAPS, heap][..],
                None => &[],
            };
            let track = self.counter_track(
                &total.name,
                groups,
                Unit::Known(SizeBytes),
                time,
                |descriptor| {
                    descriptor.whole_message(TrackDescriptor::StagelightMemory, &total.facts);
                },
            );
            if is_shown {
                self.counter_value(track, time, *bytes, None);
            }
        }
    }

    pub fn counter_notice(&mut self, facts: &CounterNotice, time: u64) {
        let arguments = notice::arguments(facts).into_iter();
        let instant = InstantEvent {
            track: notice::TRACK.into(),
            name: notice::name(facts),
            category: category::COUNTERS,
            time,
            arguments: arguments.map(|(key, text)| (key, text.into())).collect(),
            hang: None,
        };
        self.instant(&instant, |packet| add_notice(packet, facts));
    }

    /// A line that repeats a notice carries it, so that `record` can remove the two together.
    pub fn log_line(&mut self, line: &LogLine, repeats: Option<&CounterNotice>) {
        let severity = match line.severity {
            Severity::Verbose => gpu_log::Severity::LogSeverityVerbose,
            Severity::Info => gpu_log::Severity::LogSeverityInfo,
            Severity::Warning => gpu_log::Severity::LogSeverityWarning,
            Severity::Error => gpu_log::Severity::LogSeverityError,
        };
        let process = self.process;
        self.group.write(line.time, |packet, _| {
            packet.message(TracePacket::GpuLog, |log| {
                log.uint(GpuLog::Severity, severity as u32);
                // The tag names the process, because all processes share one track.
                log.formatted(
                    GpuLog::Tag,
                    format_args!("{}{SEPARATOR}{} {}", line.tag, process.name, process.pid),
                );
                log.text(GpuLog::LogMessage, &line.text);
            });
            if let Some(notice) = repeats {
                add_notice(packet, notice);
            }
        });
    }

    fn memory_change(&mut self, change: &MemoryChange) {
        let allocation = &change.allocation;
        let (source, object) = match change.resource {
            None => (Source::DeviceMemory, allocation.memory),
            Some((Resource::Buffer(handle), _)) => (Source::Buffer, handle),
            Some((Resource::Image(handle), _)) => (Source::Image, handle),
        };
        let operation = match change.resource {
            None if change.released => Operation::OpDestroy,
            None => Operation::OpCreate,
            Some(_) if change.released => Operation::OpDestroyBound,
            Some(_) => Operation::OpBind,
        };
        let pid = self.process.pid;
        self.group.write(change.time, |packet, _| {
            packet.message(TracePacket::VulkanMemoryEvent, |event| {
                event.uint(VulkanMemoryEvent::Source, source as u32);
                event.uint(VulkanMemoryEvent::Operation, operation as u32);
                event.uint(VulkanMemoryEvent::Timestamp, change.time);
                event.uint(VulkanMemoryEvent::Pid, pid);
                event.uint(VulkanMemoryEvent::MemorySize, allocation.bytes);
                event.uint(VulkanMemoryEvent::MemoryType, allocation.memory_type);
                event.uint(VulkanMemoryEvent::Heap, allocation.heap);
                event.fixed(VulkanMemoryEvent::Device, allocation.device);
                event.fixed(VulkanMemoryEvent::DeviceMemory, allocation.memory);
                event.fixed(VulkanMemoryEvent::ObjectHandle, object);
                if let Some((_, offset)) = change.resource {
                    event.fixed(VulkanMemoryEvent::MemoryAddress, offset);
                }
            });
        });
    }
}

fn add_notice(packet: &mut Encoder, notice: &CounterNotice) {
    packet.whole_message(TracePacket::StagelightCounterNotice, notice);
}
