//! Encodes a dispatch as the launch of a kernel, for the UI's compute panel.

use stagelight_protos::fields::{
    ComputeKernelLaunch, Dim3, ExtraComputeArg, GpuRenderStageEvent, InternedComputeArgName,
    InternedComputeKernel, InternedData,
};

use super::identity::Identity;
use super::wire::Encoder;
use crate::timeline::QueueInfo;

/// The panel looks for arguments of these names. Each is interned as its place, counted from 1.
const ARGUMENTS: [&str; 4] = [
    "grid_size",
    "workgroup_size",
    "thread_count",
    "registers_per_thread",
];

/// A sequence notes under this id that it has interned the names. No track of stages has it.
pub const ARGUMENT_NAMES_ID: u64 = 2;

pub fn intern_argument_names(data: &mut Encoder) {
    for (id, name) in (1_u64..).zip(ARGUMENTS) {
        data.message(InternedData::ComputeArgNames, |entry| {
            entry.uint(InternedComputeArgName::Iid, id);
            entry.text(InternedComputeArgName::Name, name);
        });
    }
}

/// Writes what all launches of a kernel have in common.
pub fn intern_kernel(
    data: &mut Encoder,
    id: u64,
    name: &str,
    queue: &QueueInfo,
    process: &Identity,
) {
    data.message(InternedData::ComputeKernels, |kernel| {
        kernel.uint(InternedComputeKernel::Iid, id);
        kernel.text(InternedComputeKernel::Name, name);
        kernel.text(InternedComputeKernel::Arch, &queue.model);
        kernel.message(InternedComputeKernel::Args, |argument| {
            argument.text(ExtraComputeArg::Name, "process_name");
            argument.text(ExtraComputeArg::StringValue, &process.name);
        });
        kernel.message(InternedComputeKernel::Args, |argument| {
            argument.text(ExtraComputeArg::Name, "process_id");
            argument.uint(ExtraComputeArg::UintValue, process.pid);
        });
    });
}

pub fn write(
    event: &mut Encoder,
    groups: Option<[u32; 3]>,
    workgroup: Option<[u32; 3]>,
    registers: Option<u16>,
) {
    event.message(GpuRenderStageEvent::Launch, |launch| {
        for (field, size) in [
            (ComputeKernelLaunch::GridSize, groups),
            (ComputeKernelLaunch::WorkgroupSize, workgroup),
        ] {
            if let Some([x, y, z]) = size {
                launch.message(field, |size| {
                    size.uint(Dim3::X, x);
                    size.uint(Dim3::Y, y);
                    size.uint(Dim3::Z, z);
                });
            }
        }
        let volume = |[x, y, z]: [u32; 3]| (u64::from(x) * u64::from(y)).checked_mul(z.into());
        let [groups, workgroup] = [groups, workgroup].map(|size| size.and_then(volume));
        let threads = groups
            .zip(workgroup)
            .and_then(|(groups, each)| groups.checked_mul(each));
        for (id, value) in (1_u64..).zip([groups, workgroup, threads, registers.map(u64::from)]) {
            if let Some(value) = value {
                launch.message(ComputeKernelLaunch::Args, |argument| {
                    argument.uint(ExtraComputeArg::NameIid, id);
                    argument.uint(ExtraComputeArg::UintValue, value);
                });
            }
        }
    });
}
