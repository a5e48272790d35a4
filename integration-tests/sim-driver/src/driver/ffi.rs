//! Vulkan's C conventions, in Rust terms.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ash::vk::{self, TaggedStructure};

/// An output parameter.
pub type Out<'a, T> = &'a mut MaybeUninit<T>;

/// A pointer parameter that is never read.
pub type Unused = *const c_void;

/// The first word of a dispatchable object, which the loader overwrites with its table.
#[repr(transparent)]
pub struct LoaderData(AtomicUsize);

impl LoaderData {
    const MAGIC: usize = 0x01CD_C0DE;

    pub fn new() -> Self {
        Self(AtomicUsize::new(Self::MAGIC))
    }

    pub fn reset(&self) {
        self.0.store(Self::MAGIC, Relaxed);
    }

    /// A layer must set this on objects that it obtains itself, or layers below it crash.
    #[inline]
    pub fn check(&self, call: &str) {
        require!(
            self.0.load(Relaxed) != Self::MAGIC,
            "{call}: the handle lacks the loader's dispatch data"
        );
    }
}

/// # Safety
/// `items` must be null or point to `count` items that outlive `'a`.
pub unsafe fn slice<'a, T>(items: *const T, count: u32) -> &'a [T] {
    if count == 0 || items.is_null() {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(items, count as usize) }
}

/// # Safety
/// `text` must be null or a C string that outlives `'a`.
pub unsafe fn string<'a>(text: *const c_char) -> &'a CStr {
    if text.is_null() {
        return c"";
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }
}

/// # Safety
/// `names` must point to `count` C strings that outlive `'a`.
pub unsafe fn strings<'a>(names: *const *const c_char, count: u32) -> Vec<&'a CStr> {
    // SAFETY: the caller's promise.
    unsafe { slice(names, count).iter().map(|&n| string(n)).collect() }
}

/// Fills a fixed-size name field, cutting `text` short if it must.
pub fn set_text(field: &mut [c_char], text: &[u8]) {
    field.fill(0);
    let room = field.len() - 1;
    for (to, &from) in field[..room].iter_mut().zip(text) {
        *to = from as c_char;
    }
}

/// A `pNext` chain, which yields each structure's type and address.
#[derive(Clone, Copy)]
pub struct Chain(*mut c_void);

impl Chain {
    /// # Safety
    /// `next` must be a valid chain for as long as the result, or anything found in it, is used.
    pub unsafe fn new(next: *const c_void) -> Self {
        Self(next.cast_mut())
    }

    fn address_of<T: TaggedStructure>(mut self) -> Option<*mut T> {
        self.find_map(|(kind, address)| (kind == T::STRUCTURE_TYPE).then_some(address.cast()))
    }

    pub fn get<'a, T: TaggedStructure>(self) -> Option<&'a T> {
        // SAFETY: the chain is valid and the tag matches.
        self.address_of::<T>().map(|found| unsafe { &*found })
    }

    /// Lets `fill` write the structure of type `T`, if there is one.
    ///
    /// # Safety
    /// The chain must be one for output.
    pub unsafe fn fill<T: TaggedStructure>(self, fill: impl FnOnce(&mut T)) {
        if let Some(found) = self.address_of::<T>() {
            // SAFETY: the chain is valid and writable, and the tag matches.
            fill(unsafe { &mut *found });
        }
    }

    pub fn raw_types(self) -> Vec<i32> {
        self.map(|(kind, _)| kind.as_raw()).collect()
    }
}

impl Iterator for Chain {
    type Item = (vk::StructureType, *mut c_void);

    fn next(&mut self) -> Option<Self::Item> {
        let address = self.0;
        // SAFETY: the chain is valid, and every link starts with this header.
        let header = unsafe { address.cast::<vk::BaseOutStructure>().as_ref() }?;
        self.0 = header.p_next.cast();
        Some((header.s_type, address))
    }
}

/// The array parameter of a command that lists things in two calls.
#[repr(transparent)]
pub struct OutArray<T>(*mut T);

impl<T> OutArray<T> {
    /// # Safety
    /// `items` must be null, or have room for the count that [`OutArray::fill`] is given.
    pub unsafe fn new(items: *mut T) -> Self {
        Self(items)
    }

    pub fn is_given(&self) -> bool {
        !self.0.is_null()
    }

    /// Reports how many `items` there are, or lets `write` fill in as many as fit.
    pub fn fill<I>(self, count: &mut u32, items: &[I], write: impl Fn(&mut T, &I)) -> vk::Result {
        if self.0.is_null() {
            *count = items.len() as u32;
            return vk::Result::SUCCESS;
        }
        *count = (*count).min(items.len() as u32);
        for (index, item) in items[..*count as usize].iter().enumerate() {
            // SAFETY: whoever makes an `OutArray` gives room for `count`.
            write(unsafe { &mut *self.0.add(index) }, item);
        }
        if (*count as usize) < items.len() {
            vk::Result::INCOMPLETE
        } else {
            vk::Result::SUCCESS
        }
    }
}

/// Turns an early return by `?` into a result code.
pub fn status(body: impl FnOnce() -> Result<(), vk::Result>) -> vk::Result {
    body().err().unwrap_or(vk::Result::SUCCESS)
}

/// Returned along with a violation that leaves no way to carry on.
pub const REJECTED: vk::Result = vk::Result::ERROR_VALIDATION_FAILED_EXT;
