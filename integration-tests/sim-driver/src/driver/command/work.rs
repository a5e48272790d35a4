//! Commands that draw, dispatch, transfer, synchronise, set state or label.
//!
//! An entry point declares only the leading parameters that it reads, as the C calling convention
//! allows.

use ash::vk;

use super::CommandBuffer;
use super::recording::{Effect, Indirect, Transfer};
use super::rules::{self, Command};
use crate::driver::{ffi, log};
use crate::{cost, future_work};

#[inline(always)]
fn spend<C: Command>(buffer: &CommandBuffer, ticks: u64) {
    buffer.record::<C>().spend(C::RULES, ticks);
}

pub extern "system" fn fixed<C: Command, const TICKS: u64>(buffer: &CommandBuffer) {
    spend::<C>(buffer, TICKS);
}

pub extern "system" fn draw<C: Command>(buffer: &CommandBuffer, vertices: u32, instances: u32) {
    spend::<C>(
        buffer,
        cost::draw(u64::from(vertices) * u64::from(instances)),
    );
}

fn dispatch_cost(x: u32, y: u32, z: u32) -> u64 {
    cost::dispatch((u64::from(x) * u64::from(y)).saturating_mul(z.into()))
}

pub extern "system" fn dispatch(buffer: &CommandBuffer, x: u32, y: u32, z: u32) {
    spend::<rules::Dispatch>(buffer, dispatch_cost(x, y, z));
}

pub extern "system" fn dispatch_base(
    buffer: &CommandBuffer,
    _base_x: u32,
    _base_y: u32,
    _base_z: u32,
    x: u32,
    y: u32,
    z: u32,
) {
    spend::<rules::DispatchBase>(buffer, dispatch_cost(x, y, z));
}

fn indirect<C: Command>(buffer: &CommandBuffer, indirect: Indirect) {
    let mut recorder = buffer.record::<C>();
    recorder.recording.note_object(indirect.buffer);
    recorder.push(C::RULES, 0, Effect::Indirect(indirect));
}

pub extern "system" fn draw_indirect<C: Command>(
    commands: &CommandBuffer,
    buffer: vk::Buffer,
    offset: u64,
    count: u32,
    stride: u32,
) {
    indirect::<C>(
        commands,
        Indirect {
            is_dispatch: false,
            buffer,
            offset,
            count,
            stride,
        },
    );
}

pub extern "system" fn dispatch_indirect(
    commands: &CommandBuffer,
    buffer: vk::Buffer,
    offset: u64,
) {
    let parameters = Indirect {
        is_dispatch: true,
        buffer,
        offset,
        count: 1,
        stride: 0,
    };
    indirect::<rules::DispatchIndirect>(commands, parameters);
}

fn copy<C: Command>(
    buffer: &CommandBuffer,
    from: vk::Buffer,
    to: vk::Buffer,
    regions: impl Iterator<Item = vk::BufferCopy>,
) {
    let mut recorder = buffer.record::<C>();
    let recording = &mut recorder.recording;
    recording.note_object(from);
    recording.note_object(to);
    let first = recording.regions.len();
    recording.regions.extend(regions);
    let ticks = cost::transfer(recording.regions[first..].iter().map(|it| it.size).sum());
    let regions = first..recording.regions.len();
    recorder.push(
        C::RULES,
        ticks,
        Effect::Transfer(Transfer::Copy { from, to, regions }),
    );
}

pub unsafe extern "system" fn copy_buffer(
    buffer: &CommandBuffer,
    from: vk::Buffer,
    to: vk::Buffer,
    count: u32,
    regions: *const vk::BufferCopy,
) {
    // SAFETY: Vulkan's contract.
    let regions = unsafe { ffi::slice(regions, count) };
    copy::<rules::CopyBuffer>(buffer, from, to, regions.iter().copied());
}

pub unsafe extern "system" fn copy_buffer2(buffer: &CommandBuffer, info: &vk::CopyBufferInfo2) {
    // SAFETY: Vulkan's contract.
    let regions = unsafe { ffi::slice(info.p_regions, info.region_count) };
    let regions = regions.iter().map(|it| vk::BufferCopy {
        src_offset: it.src_offset,
        dst_offset: it.dst_offset,
        size: it.size,
    });
    copy::<rules::CopyBuffer2>(buffer, info.src_buffer, info.dst_buffer, regions);
}

pub extern "system" fn fill_buffer(
    buffer: &CommandBuffer,
    to: vk::Buffer,
    offset: u64,
    size: u64,
    word: u32,
) {
    let mut recorder = buffer.record::<rules::FillBuffer>();
    recorder.recording.note_object(to);
    let size = (size != vk::WHOLE_SIZE).then_some(size);
    let fill = Effect::Transfer(Transfer::Fill {
        to,
        offset,
        size,
        word,
    });
    recorder.push(
        rules::FillBuffer::RULES,
        size.map_or(0, cost::transfer),
        fill,
    );
}

pub unsafe extern "system" fn update_buffer(
    buffer: &CommandBuffer,
    to: vk::Buffer,
    offset: u64,
    size: u64,
    data: *const u8,
) {
    let mut recorder = buffer.record::<rules::UpdateBuffer>();
    recorder.recording.note_object(to);
    let stored = &mut recorder.recording.inline_data;
    let first = stored.len();
    // SAFETY: Vulkan's contract.
    stored.extend_from_slice(unsafe { ffi::slice(data, size as u32) });
    let data = first..stored.len();
    let update = Effect::Transfer(Transfer::Update { to, offset, data });
    recorder.push(rules::UpdateBuffer::RULES, cost::transfer(size), update);
}

pub extern "system" fn set_event<C: Command, const SET: bool>(
    buffer: &CommandBuffer,
    event: vk::Event,
) {
    let mut recorder = buffer.record::<C>();
    recorder.recording.note_object(event);
    recorder.push(C::RULES, cost::BARRIER, Effect::SetEvent(event, SET));
}

fn marker<C: Command>(buffer: &CommandBuffer, stage: u64, to: vk::Buffer, offset: u64, word: u32) {
    require!(
        stage.is_power_of_two() && offset.is_multiple_of(4),
        "{}: there is not exactly one stage, or the offset is misaligned",
        C::RULES.name
    );
    let mut recorder = buffer.record::<C>();
    recorder.recording.note_object(to);
    let size = Some(4);
    let fill = Transfer::Fill {
        to,
        offset,
        size,
        word,
    };
    recorder.push(C::RULES, 0, Effect::Transfer(fill));
}

pub extern "system" fn write_marker(
    buffer: &CommandBuffer,
    stage: u32,
    to: vk::Buffer,
    offset: u64,
    word: u32,
) {
    marker::<rules::WriteBufferMarkerAMD>(buffer, stage.into(), to, offset, word);
}

pub extern "system" fn write_marker2(
    buffer: &CommandBuffer,
    stage: u64,
    to: vk::Buffer,
    offset: u64,
    word: u32,
) {
    marker::<rules::WriteBufferMarker2AMD>(buffer, stage, to, offset, word);
}

pub extern "system" fn set_checkpoint(buffer: &CommandBuffer, marker: usize) {
    let mut recorder = buffer.record::<rules::SetCheckpointNV>();
    recorder.push(rules::SetCheckpointNV::RULES, 0, Effect::Checkpoint(marker));
}

/// Also serves markers, whose structure has the same layout.
pub unsafe extern "system" fn label<C: Command>(
    buffer: &CommandBuffer,
    label: &vk::DebugUtilsLabelEXT,
) {
    let mut recorder = buffer.record::<C>();
    if log::is_recording() {
        // SAFETY: Vulkan's contract, but that a null name is tolerated.
        let text = unsafe { ffi::string(label.p_label_name) }.to_string_lossy();
        recorder.push(C::RULES, 0, Effect::Label(text.into()));
    }
}

pub extern "system" fn future_work(
    buffer: &CommandBuffer,
    cost_units: u32,
    float: f32,
    a: u64,
    b: u64,
    c: u64,
    d: u64,
    e: u64,
    f: u64,
    g: u64,
    h: u64,
    i: u64,
) {
    let integers = [a, b, c, d, e, f, g, h, i];
    require!(
        float == future_work::FLOAT && integers == future_work::INTEGERS,
        "vkCmdFutureWorkSIM: its arguments arrived damaged: {float}, {integers:x?}"
    );
    spend::<rules::FutureWorkSIM>(buffer, cost::future_work(cost_units));
}
