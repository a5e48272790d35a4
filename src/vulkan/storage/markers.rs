//! A word of memory for each query slot, which a buffer marker sets when the GPU has passed it.

use ash::vk;
use rustc_hash::FxHashMap;
use stagelight_runtime::host::lock;

use super::Storage;
use super::range::QueryRange;
use super::results::Region;

/// The words of each pool's slots.
#[derive(Default)]
pub struct Markers(FxHashMap<vk::QueryPool, Region>);

impl Markers {
    fn words(&mut self, range: QueryRange) -> Option<impl Iterator<Item = *mut u32> + use<>> {
        let first = self.0.get_mut(&range.pool)?.memory().cast::<u32>();
        Some(
            range
                .slots()
                .map(move |slot| first.wrapping_add(slot as usize)),
        )
    }
}

impl Storage {
    /// Returns the buffer, whose words begin at its start, or null if it cannot be had.
    pub(super) fn add_markers(&self, pool: vk::QueryPool, slots: u32) -> vk::Buffer {
        let Some(markers) = &self.markers else {
            return vk::Buffer::null();
        };
        self.take_chunk(slots / 2)
            .map_or(vk::Buffer::null(), |region| {
                let buffer = region.buffer;
                lock(markers).0.insert(pool, region);
                buffer
            })
    }

    /// # Safety
    /// The device is live.
    #[inline]
    pub unsafe fn clear_markers(&self, ranges: &[QueryRange]) {
        if let Some(markers) = &self.markers {
            let mut markers = lock(markers);
            for word in ranges
                .iter()
                .filter_map(|&range| markers.words(range))
                .flatten()
            {
                // SAFETY: the caller's promise, and the region has a word for each slot.
                unsafe { word.write_volatile(0) };
            }
        }
    }

    /// Whether each slot's marker is set.
    ///
    /// # Safety
    /// The device is live.
    pub unsafe fn read_markers(&self, ranges: &[QueryRange]) -> Option<Vec<bool>> {
        let (mut markers, mut set) = (lock(self.markers.as_ref()?), Vec::new());
        for &range in ranges {
            // SAFETY: the caller's promise, and the region has a word for each slot.
            set.extend((markers.words(range)?).map(|word| unsafe { word.read_volatile() } != 0));
        }
        Some(set)
    }
}
