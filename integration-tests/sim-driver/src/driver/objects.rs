//! A device's non-dispatchable objects.

use std::any::{Any, type_name};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ash::vk::{self, Handle};

use super::device::Device;
use super::ffi::{self, Out, Unused};

/// Handles are spaced like the heap addresses that real drivers use.
const SPACING: u64 = 0x40;

static CREATED: AtomicU64 = AtomicU64::new(0);

/// A moment in the order of creation, which tells an object from a later one with its handle.
pub fn creation_mark() -> u64 {
    CREATED.load(Relaxed)
}

/// `QueryPool` for `vk::QueryPool`.
fn kind_of<H>() -> &'static str {
    type_name::<H>().rsplit(':').next().unwrap_or_default()
}

struct Entry {
    kind: &'static str,
    born: u64,
    data: Box<dyn Any + Send>,
}

pub struct Objects {
    first_handle: u64,
    entries: Vec<Option<Entry>>,
    /// By kind, so that the next object of a kind gets the handle of the last one destroyed.
    vacant: BTreeMap<&'static str, Vec<usize>>,
}

impl Objects {
    pub fn new(device_number: u32) -> Self {
        Self {
            first_handle: (u64::from(device_number) + 1) << 32,
            entries: Vec::new(),
            vacant: BTreeMap::new(),
        }
    }

    pub fn insert<H: Handle>(&mut self, data: impl Any + Send) -> H {
        let kind = kind_of::<H>();
        let index = self.vacant.get_mut(kind).and_then(Vec::pop);
        let index = index.unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() - 1
        });
        self.entries[index] = Some(Entry {
            kind,
            born: CREATED.fetch_add(1, Relaxed),
            data: Box::new(data),
        });
        H::from_raw(self.first_handle + index as u64 * SPACING)
    }

    fn index(&self, handle: u64) -> usize {
        (handle.wrapping_sub(self.first_handle) / SPACING) as usize
    }

    fn entry(&self, handle: u64) -> Option<&Entry> {
        self.entries.get(self.index(handle))?.as_ref()
    }

    /// Whether `handle` still means what it did at `mark`.
    pub fn unchanged_since(&self, handle: u64, mark: u64) -> bool {
        self.entry(handle).is_some_and(|entry| entry.born < mark)
    }

    pub fn peek<T: Any>(&self, handle: u64) -> Option<&T> {
        self.entry(handle)?.data.downcast_ref()
    }

    /// For callers that have already reported a dead handle.
    pub fn find<T: Any>(&mut self, handle: impl Handle) -> Option<&mut T> {
        let index = self.index(handle.as_raw());
        self.entries.get_mut(index)?.as_mut()?.data.downcast_mut()
    }

    pub fn get<T: Any>(
        &mut self,
        handle: impl Handle + Copy,
        call: &str,
    ) -> Result<&mut T, vk::Result> {
        self.find(handle).ok_or_else(|| {
            let handle = handle.as_raw();
            violation!("{call}: {handle:#x} is not a live Vk{}", kind_of::<T>());
            ffi::REJECTED
        })
    }

    pub fn remove<H: Handle>(&mut self, handle: H, call: impl Display) {
        let (handle, kind) = (handle.as_raw(), kind_of::<H>());
        if self.entry(handle).is_some_and(|entry| entry.kind == kind) {
            let index = self.index(handle);
            self.entries[index] = None;
            self.vacant.entry(kind).or_default().push(index);
        } else {
            require!(handle == 0, "{call}: {handle:#x} is not a live Vk{kind}");
        }
    }

    /// How many objects of each kind are alive.
    pub fn census(&self) -> BTreeMap<&'static str, usize> {
        let mut counts = BTreeMap::new();
        for entry in self.entries.iter().flatten() {
            *counts.entry(entry.kind).or_default() += 1;
        }
        counts
    }
}

/// Creates an object that holds `data`.
pub fn create_with<H: Handle>(device: &Device, data: impl Any + Send, out: Out<H>) -> vk::Result {
    let mut state = device.lock(format_args!("vkCreate{}", kind_of::<H>()));
    out.write(state.objects.insert(data));
    vk::Result::SUCCESS
}

/// `vkCreate*` for objects that are nothing but a handle.
pub extern "system" fn create<H: Handle>(
    device: &Device,
    _info: Unused,
    _: Unused,
    out: Out<H>,
) -> vk::Result {
    create_with(device, (), out)
}

pub extern "system" fn destroy<H: Handle + Copy>(device: &Device, handle: H, _: Unused) {
    let kind = kind_of::<H>();
    let mut state = device.lock(format_args!("vkDestroy{kind}"));
    let raw = handle.as_raw();
    require!(
        raw == 0 || !state.any_pending_handle(|used| used == raw),
        "vkDestroy{kind}: pending work uses {raw:#x}"
    );
    state
        .objects
        .remove(handle, format_args!("vkDestroy{kind}"));
}
