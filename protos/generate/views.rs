//! Derives lean views of `TracePacket` from the one schema, by leaving fields out.
//!
//! Decoding a field that nobody reads costs time, and a string or a list costs an allocation too.
//! Code that goes through millions of packets therefore decodes a view. A message that a view does
//! not list is used whole.

use prost_types::field_descriptor_proto::Type;
use prost_types::{DescriptorProto, FileDescriptorProto};

pub struct View {
    /// The view becomes a module of this name.
    module: &'static str,
    /// Other producers write names that are not UTF-8, and only `bytes` can hold those.
    text_as: Type,
    /// Each message comes with the names of the fields that it keeps.
    messages: &'static [(&'static str, &'static str)],
}

#[rustfmt::skip]
pub const VIEWS: [View; 9] = [
    View {
        module: "outline",
        text_as: Type::Bytes,
        messages: &[
            ("TracePacket", "timestamp timestamp_clock_id machine_id trusted_packet_sequence_id
                sequence_flags incremental_state_cleared previous_packet_dropped interned_data
                trace_packet_defaults process_tree clock_snapshot track_event trace_stats
                compressed_packets gpu_render_stage_event track_descriptor vulkan_api_event
                service_event remote_clock_sync zstd_compressed_packets stagelight_recording
                stagelight_shaders stagelight_frame stagelight_about"),
            ("InternedData",
                "event_categories event_names graphics_contexts gpu_specifications compute_kernels"),
            ("TracePacketDefaults", "timestamp_clock_id"),
            ("InternedComputeKernel", "iid name demangled_name"),
            ("EventCategory", "iid name"),
            ("EventName", "iid name"),
            ("InternedGpuRenderStageSpecification",
                "iid name description stagelight_track stagelight_kind stagelight_pipeline"),
            ("GpuRenderStageEvent", "event_id duration context gpu_id hw_queue_iid stage_iid name
                name_iid kernel_iid hw_queue_id stage_id specifications launch"),
            ("GpuRenderStageEvent.ComputeKernelLaunch", "grid_size workgroup_size"),
            ("GpuRenderStageEvent.Specifications", "context_spec hw_queue stage"),
            ("GpuRenderStageEvent.Specifications.Description", "name description"),
            ("VulkanApiEvent", "vk_queue_submit"),
            ("VulkanApiEvent.VkQueueSubmit", "pid tid submission_id"),
            ("TrackDescriptor",
                "uuid name process thread parent_uuid stagelight_account stagelight_memory"),
            ("ProcessDescriptor", "pid process_name"),
            ("ThreadDescriptor", "pid tid"),
            ("TrackEvent", "category_iids type track_uuid categories counter_value"),
            ("ProcessTree", "processes"),
            ("ProcessTree.Process", "pid cmdline"),
        ],
    },
    View {
        module: "details",
        text_as: Type::Bytes,
        messages: &[
            ("TracePacket",
                "track_event gpu_render_stage_event stagelight_hang stagelight_counter_notice
                stagelight_thread_times stagelight_frame"),
            ("GpuRenderStageEvent",
                "extra_data submission_id event_wait_ids stagelight_waits_for stagelight_pipelines"),
            ("GpuRenderStageEvent.ExtraData", "name value"),
            ("TrackEvent", "debug_annotations name_iid name gpu_correlation"),
            ("DebugAnnotation", "bool_value uint_value string_value name"),
            ("GpuCorrelation", "render_stage_wait_event_ids"),
        ],
    },
    View {
        module: "sampled",
        text_as: Type::Bytes,
        messages: &[
            ("TracePacket", "interned_data trace_packet_defaults perf_sample track_descriptor
                stagelight_process_time stagelight_off_cpu stagelight_telemetry
                stagelight_memory_census"),
            ("InternedData", "function_names frames callstacks mapping_paths mappings"),
            ("TrackDescriptor", "thread"),
            ("ThreadDescriptor", "pid tid thread_name"),
        ],
    },
    View {
        module: "ruler",
        text_as: Type::Bytes,
        messages: &[
            ("TracePacket", "ftrace_events sys_stats process_stats trigger gpu_counter_event
                vulkan_memory_event gpu_log perf_sample battery gpu_mem_total_event"),
            ("Trigger", ""),
            ("GpuCounterEvent", "counters"),
            ("GpuLog", ""),
            ("PerfSample", "kernel_records_lost"),
        ],
    },
    View {
        module: "progress",
        text_as: Type::Bytes,
        messages: &[
            ("TracePacket", "timestamp interned_data track_event gpu_render_stage_event
                track_descriptor stagelight_frame"),
            ("InternedData", "gpu_specifications"),
            ("InternedGpuRenderStageSpecification", "iid stagelight_track"),
            ("GpuRenderStageEvent", "duration context hw_queue_iid"),
            ("TrackDescriptor", "uuid stagelight_account"),
            ("TrackEvent", "track_uuid counter_value"),
        ],
    },
    View {
        module: "envelope",
        text_as: Type::String,
        messages: &[
            ("TracePacket", "trusted_packet_sequence_id previous_packet_dropped service_event"),
        ],
    },
    View {
        module: "ring",
        text_as: Type::String,
        messages: &[
            ("TracePacket", "timestamp trusted_packet_sequence_id sequence_flags
                track_event gpu_counter_event gpu_render_stage_event track_descriptor
                extension_descriptor stagelight_frame trace_attributes stagelight_about"),
            ("GpuRenderStageEvent", ""),
            ("GpuCounterEvent", "counter_descriptor gpu_id"),
            ("TrackEvent", "type track_uuid categories counter_value"),
        ],
    },
    View {
        module: "join",
        text_as: Type::String,
        messages: &[
            ("TracePacket", "timestamp trusted_packet_sequence_id sequence_flags interned_data
                track_event gpu_counter_event gpu_render_stage_event track_descriptor
                stagelight_counter_notice stagelight_frame"),
            ("InternedData", "gpu_specifications"),
            ("GpuCounterEvent", "counter_descriptor"),
            ("TrackEvent", "track_uuid counter_value"),
        ],
    },
    View {
        module: "slices",
        text_as: Type::String,
        messages: &[
            ("TracePacket", "timestamp trusted_packet_sequence_id sequence_flags interned_data
                track_event gpu_render_stage_event track_descriptor vulkan_api_event
                stagelight_header_keys"),
            ("InternedData", "event_categories event_names graphics_contexts gpu_specifications"),
            ("InternedGpuRenderStageSpecification", "iid name"),
            ("GpuRenderStageEvent", "duration extra_data submission_id stage_iid"),
            ("TrackEvent", "category_iids debug_annotations type name_iid track_uuid categories name"),
        ],
    },
];

impl View {
    /// Returns the view as a schema of its own. It panics on a name that `schema` lacks.
    pub fn derive_from(&self, schema: &FileDescriptorProto) -> FileDescriptorProto {
        let narrow = |&(path, kept): &(&str, &str)| self.narrow(find_message(schema, path), kept);
        FileDescriptorProto {
            name: Some(format!("{}.proto", self.module)),
            package: Some(self.module.into()),
            message_type: self.messages.iter().map(narrow).collect(),
            ..FileDescriptorProto::default()
        }
    }

    fn narrow(&self, message: &DescriptorProto, kept: &str) -> DescriptorProto {
        let keep = |name: &str| {
            let field = message.field.iter().find(|field| field.name() == name);
            let mut field = field
                .unwrap_or_else(|| panic!("{} has no field {name}", message.name()))
                .clone();
            if field.r#type() == Type::String {
                field.set_type(self.text_as);
            }
            if let Some(narrowed) = self.narrowed_name(field.type_name()) {
                field.type_name = Some(narrowed);
            }
            field
        };
        DescriptorProto {
            name: message.name.clone(),
            field: kept.split_whitespace().map(keep).collect(),
            ..DescriptorProto::default()
        }
    }

    /// Returns the full name that a message has in this view, if the view lists it. Nested messages
    /// move to the top of the view.
    fn narrowed_name(&self, full_name: &str) -> Option<String> {
        let path = full_name.strip_prefix(".perfetto.")?;
        let name = path.rsplit('.').next()?;
        let is_listed = self.messages.iter().any(|&(listed, _)| listed == path);
        is_listed.then(|| format!(".{}.{name}", self.module))
    }
}

fn find_message<'a>(schema: &'a FileDescriptorProto, path: &str) -> &'a DescriptorProto {
    let mut candidates = &schema.message_type;
    let mut found = None;
    for name in path.split('.') {
        let message = candidates.iter().find(|message| message.name() == name);
        let message = message.unwrap_or_else(|| panic!("the schema has no message {path}"));
        candidates = &message.nested_type;
        found = Some(message);
    }
    found.expect("splitting gives at least one name")
}
