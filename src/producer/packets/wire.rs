//! Encodes a packet into memory. Copying that into the SDK takes half as long as setting each
//! field through it, and lets a packet be built from borrowed text.

use std::fmt::{Display, Write};

use prost::encoding::{WireType, encode_varint};

/// The field numbers, as Perfetto's own crates give them.
pub mod fields {
    pub use perfetto_sdk::protos::trace::extension_descriptor::ExtensionDescriptorFieldNumber as Extension;
    pub use perfetto_sdk::protos::trace::interned_data::interned_data::InternedDataFieldNumber as SharedInterned;
    pub use perfetto_sdk::protos::trace::trace_packet::{
        TracePacketDefaultsFieldNumber as Defaults, TracePacketFieldNumber as Packet,
    };
    pub use perfetto_sdk::protos::trace::track_event::{
        counter_descriptor::CounterDescriptorFieldNumber as Counter,
        debug_annotation::DebugAnnotationFieldNumber as Annotation,
        process_descriptor::ProcessDescriptorFieldNumber as Process,
        thread_descriptor::ThreadDescriptorFieldNumber as Thread,
        track_descriptor::TrackDescriptorFieldNumber as Track,
        track_event::EventNameFieldNumber as EventName,
        track_event::TrackEventFieldNumber as TrackEvent,
    };
    pub use perfetto_sdk_protos_gpu::protos::trace::{
        gpu::gpu_interned_data::InternedDataExtFieldNumber as ComputeInterned,
        gpu::gpu_log::GpuLogFieldNumber as Log,
        gpu::gpu_render_stage_event::{
            GpuRenderStageEventComputeKernelLaunchFieldNumber as Launch,
            GpuRenderStageEventDim3FieldNumber as Dim3,
            GpuRenderStageEventExtraDataFieldNumber as Extra,
            GpuRenderStageEventFieldNumber as Event, InternedComputeKernelFieldNumber as Kernel,
            InternedGpuRenderStageSpecificationFieldNumber as Specification,
            InternedGraphicsContextFieldNumber as Context,
        },
        gpu::gpu_track_event::{
            GpuCorrelationFieldNumber as Correlation, TrackEventExtFieldNumber as GpuTrackEvent,
        },
        gpu::vulkan_api_event::{
            VulkanApiEventFieldNumber as ApiEvent, VulkanApiEventVkQueueSubmitFieldNumber as Submit,
        },
        gpu::vulkan_memory_event::VulkanMemoryEventFieldNumber as Memory,
        interned_data::interned_data::InternedDataExtFieldNumber as Interned,
        trace_packet::TracePacketExtFieldNumber as GpuPacket,
    };

    pub use perfetto_sdk_protos_gpu::protos::{
        common::data_source_descriptor::DataSourceDescriptorExtFieldNumber as DataSource,
        common::gpu_counter_descriptor::{
            GpuCounterDescriptorFieldNumber as CounterList,
            GpuCounterDescriptorGpuCounterGroupSpecFieldNumber as CounterGroup,
            GpuCounterDescriptorGpuCounterSpecFieldNumber as CounterSpec,
        },
        trace::gpu::gpu_counter_event::{
            GpuCounterEventFieldNumber as CounterEvent,
            GpuCounterEventGpuCounterFieldNumber as CounterSample,
        },
    };

    pub trait Field {
        fn number(self) -> u32;
    }

    /// For a field that is needed twice: Perfetto's enums cannot be copied.
    impl Field for u32 {
        #[inline]
        fn number(self) -> u32 {
            self
        }
    }

    macro_rules! field_enums {
        ($($name:ident)*) => {$(
            impl Field for $name {
                #[inline]
                fn number(self) -> u32 {
                    self as u32
                }
            }
        )*};
    }
    field_enums!(Packet Counter Process Track TrackEvent ComputeInterned Launch Dim3 Extra Event
        Kernel Specification Context ApiEvent Submit Interned GpuPacket Annotation Thread EventName
        Extension SharedInterned Log Correlation GpuTrackEvent Memory DataSource CounterList
        CounterGroup CounterSpec CounterEvent CounterSample Defaults);
}

use fields::Field;

#[derive(Debug, Default)]
pub struct Encoder(Vec<u8>);

impl Encoder {
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Adds fields that are encoded already.
    #[inline]
    pub fn append(&mut self, fields: &[u8]) {
        self.0.extend_from_slice(fields);
    }

    #[inline(always)]
    pub fn uint(&mut self, field: impl Field, value: impl Into<u64>) {
        self.key(field, WireType::Varint);
        self.varint(value.into());
    }

    #[inline(always)]
    fn key(&mut self, field: impl Field, kind: WireType) {
        self.varint(u64::from(field.number() << 3 | kind as u32));
    }

    /// `prost`'s checks for room before each byte.
    #[inline(always)]
    fn varint(&mut self, mut value: u64) {
        if value < 0x80 {
            return self.0.push(value as u8);
        }
        let start = self.0.len();
        self.0.extend_from_slice(&[0; 10]);
        for (index, byte) in self.0[start..][..10].iter_mut().enumerate() {
            *byte = value as u8 | 0x80;
            value >>= 7;
            if value == 0 {
                *byte &= 0x7f;
                return self.0.truncate(start + index + 1);
            }
        }
    }

    /// Adds to the body of a string field, much faster than formatting does.
    #[inline]
    pub fn decimal(&mut self, number: impl itoa::Integer) {
        // Too few bytes to be worth a call of `memcpy`.
        for digit in itoa::Buffer::new().format(number).bytes() {
            self.0.push(digit);
        }
    }

    #[inline]
    pub fn int(&mut self, field: impl Field, value: i32) {
        self.uint(field, i64::from(value) as u64);
    }

    pub fn fixed(&mut self, field: impl Field, value: u64) {
        self.key(field, WireType::SixtyFourBit);
        self.0.extend(value.to_le_bytes());
    }

    #[inline(always)]
    pub fn data(&mut self, field: impl Field, bytes: &[u8]) {
        self.key(field, WireType::LengthDelimited);
        self.varint(bytes.len() as u64);
        self.append(bytes);
    }

    #[inline(always)]
    pub fn text(&mut self, field: impl Field, text: &str) {
        self.data(field, text.as_bytes());
    }

    #[inline]
    pub fn formatted(&mut self, field: impl Field, value: impl Display) {
        self.message(field, |text| _ = write!(text, "{value}"));
    }

    #[inline(always)]
    pub fn message(&mut self, field: impl Field, fill: impl FnOnce(&mut Self)) {
        self.key(field, WireType::LengthDelimited);
        // Nearly every length fits one byte.
        self.0.push(0);
        let body = self.0.len();
        fill(self);
        let length = self.0.len() - body;
        match length {
            ..0x80 => self.0[body - 1] = length as u8,
            _ => self.widen_length(body, length),
        }
    }

    #[inline(never)]
    fn widen_length(&mut self, body: usize, length: usize) {
        let mut prefix = [0; 10];
        encode_varint(length as u64, &mut &mut prefix[..]);
        let used = prost::length_delimiter_len(length);
        self.0
            .splice(body - 1..body, prefix[..used].iter().copied());
    }
}

/// For the body of a string field.
impl Write for Encoder {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::fields::{Packet, Track};
    use super::*;
    use crate::protos::perfetto::TracePacket;

    #[test]
    fn numbers_of_every_width_decode() {
        for value in (0..64).flat_map(|bits| [1 << bits, u64::MAX >> bits]) {
            let mut packet = Encoder::default();
            packet.uint(Packet::Timestamp, value);
            assert_eq!(
                TracePacket::decode(packet.bytes()).unwrap().timestamp(),
                value
            );
        }
    }

    #[test]
    fn nested_lengths_of_every_width_decode() {
        for length in [0, 125, 126, 127, 128, 20_000] {
            let name = "n".repeat(length);
            let mut packet = Encoder::default();
            packet.message(Packet::TrackDescriptor, |it| it.text(Track::Name, &name));
            let decoded = TracePacket::decode(packet.bytes()).unwrap();
            assert_eq!(decoded.track_descriptor.unwrap().name(), name.as_bytes());
        }
    }
}
