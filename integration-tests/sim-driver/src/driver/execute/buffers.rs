//! Commands that read and write buffers.

use ash::vk::{self, BufferUsageFlags as Usage, Handle};

use crate::cost;
use crate::driver::command::{Effect, Indirect, Recording, Step, Transfer};
use crate::driver::memory::{Buffer, Bytes};
use crate::driver::objects::Objects;

pub fn late_cost(step: &Step, objects: &Objects) -> u64 {
    match &step.effect {
        Effect::Indirect(indirect) => indirect_cost(indirect, objects, step.rules.name),
        Effect::Transfer(Transfer::Fill { to, offset, .. }) => {
            cost::transfer(rest_of(*to, *offset, objects))
        }
        _ => step.ticks,
    }
}

fn indirect_cost(indirect: &Indirect, objects: &Objects, call: &str) -> u64 {
    // A dispatch's size is the product of its first three words, a draw's that of its first two.
    let (words, price): (u64, fn(u64) -> u64) = match indirect.is_dispatch {
        true => (3, cost::dispatch),
        false => (2, cost::draw),
    };
    let sizes = (0..u64::from(indirect.count)).map_while(|index| {
        let range = (
            indirect.offset + index * u64::from(indirect.stride),
            words * 4,
        );
        let bytes = Bytes::of(
            objects,
            indirect.buffer,
            range,
            Usage::INDIRECT_BUFFER,
            call,
        )?;
        Some(bytes.with(|bytes| {
            let words = bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes);
            words.map(u64::from).fold(1, u64::saturating_mul)
        }))
    });
    price(sizes.fold(0, u64::saturating_add))
}

/// What `VK_WHOLE_SIZE` means to a fill.
fn rest_of(buffer: vk::Buffer, offset: u64, objects: &Objects) -> u64 {
    let size = objects
        .peek::<Buffer>(buffer.as_raw())
        .map_or(0, |it| it.size);
    size.saturating_sub(offset) / 4 * 4
}

pub fn transfer(
    transfer: &Transfer,
    recording: &Recording,
    objects: &Objects,
    call: &str,
) -> Option<()> {
    let target = |buffer, range| Bytes::of(objects, buffer, range, Usage::TRANSFER_DST, call);
    match transfer {
        Transfer::Copy { from, to, regions } => {
            for region in &recording.regions[regions.clone()] {
                let range = (region.src_offset, region.size);
                let source = Bytes::of(objects, *from, range, Usage::TRANSFER_SRC, call)?;
                // Through a copy, as the two ranges may overlap in a faulty program.
                let data = source.with(|bytes| bytes.to_vec());
                target(*to, (region.dst_offset, region.size))?.with(|it| it.copy_from_slice(&data));
            }
        }
        Transfer::Fill {
            to,
            offset,
            size,
            word,
        } => {
            let size = size.unwrap_or_else(|| rest_of(*to, *offset, objects));
            target(*to, (*offset, size))?.with(|it| it.as_chunks_mut().0.fill(word.to_ne_bytes()));
        }
        Transfer::Update { to, offset, data } => {
            let data = &recording.inline_data[data.clone()];
            target(*to, (*offset, data.len() as u64))?.with(|it| it.copy_from_slice(data));
        }
    }
    Some(())
}
