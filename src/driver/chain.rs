//! Reads `pNext` chains, and changes them by copying: the program's memory may be read-only.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use ash::vk::{self, BaseInStructure, TaggedStructure};

include!("generated/structures.rs");

/// This is the size of the loader's `VkLayerDeviceCreateInfo`, which the registry does not list.
pub const LOADER_CREATE_INFO_SIZE: usize = 32;

/// # Safety
/// `head` is null or the start of a valid chain, which outlives the iterator.
#[inline]
pub unsafe fn links<'a>(head: *const c_void) -> impl Iterator<Item = *const BaseInStructure<'a>> {
    let present = |link: *const BaseInStructure<'a>| (!link.is_null()).then_some(link);
    // SAFETY: the caller's promise.
    let next = move |&link: &*const BaseInStructure<'a>| present(unsafe { (*link).p_next });
    std::iter::successors(present(head.cast()), next)
}

/// # Safety
/// As for [`links`].
pub unsafe fn find<'a, T: TaggedStructure>(head: *const c_void) -> Option<&'a T> {
    // SAFETY: the caller's promise, and a link's tag tells its type.
    unsafe {
        let link = links(head).find(|&link| (*link).s_type == T::STRUCTURE_TYPE)?;
        Some(&*link.cast())
    }
}

/// The start of a chain in our own memory, continued by the rest of the original.
pub struct ChainCopy(Vec<MaybeUninit<u64>>);

impl ChainCopy {
    /// Copies the chain up to its `T`, and lets `change` alter that. Gives `None` if there is no
    /// `T`, or if a structure of unknown size stands before it.
    ///
    /// # Safety
    /// As for [`links`].
    pub unsafe fn changing<T: TaggedStructure>(
        head: *const c_void,
        change: impl FnOnce(&mut T),
    ) -> Option<Self> {
        let mut leading = Vec::new();
        let mut target = None;
        // SAFETY: the caller guarantees a valid chain.
        for link in unsafe { links(head) } {
            // SAFETY: every structure of a chain begins with its tag.
            let tag = unsafe { (*link).s_type };
            if tag == T::STRUCTURE_TYPE {
                target = Some(link.cast::<T>());
                break;
            }
            leading.push((link, size_of_tag(tag)?));
        }
        let target = target?;

        let leading_words: usize = leading.iter().map(|(_, size)| size.div_ceil(8)).sum();
        let mut memory =
            vec![MaybeUninit::<u64>::uninit(); leading_words + size_of::<T>().div_ceil(8)];
        let mut at = memory.as_mut_ptr();
        for (link, size) in leading {
            // SAFETY: the structure is as long as its tag says, and `memory` has aligned room for
            // it and for the one that follows.
            unsafe {
                at.cast::<u8>().copy_from_nonoverlapping(link.cast(), size);
                let next = at.add(size.div_ceil(8));
                (*at.cast::<BaseInStructure>()).p_next = next.cast();
                at = next;
            }
        }
        // SAFETY: the target's tag shows that it is a `T`, and the rest of `memory` has room for
        // one.
        let copy = unsafe {
            at.cast::<T>().copy_from_nonoverlapping(target, 1);
            &mut *at.cast::<T>()
        };
        change(copy);
        Some(Self(memory))
    }

    /// Valid while `self` lives. Layers below may write to the loader's links.
    pub fn head(&mut self) -> *const c_void {
        self.0.as_mut_ptr().cast()
    }
}

fn size_of_tag(tag: vk::StructureType) -> Option<usize> {
    if tag == vk::StructureType::LOADER_DEVICE_CREATE_INFO {
        return Some(LOADER_CREATE_INFO_SIZE);
    }
    let index = STRUCTURE_SIZES.binary_search_by_key(&tag.as_raw(), |&(tag, _)| tag);
    Some(STRUCTURE_SIZES[index.ok()?].1.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_size<T: TaggedStructure>() {
        assert_eq!(size_of_tag(T::STRUCTURE_TYPE), Some(size_of::<T>()));
    }

    #[test]
    fn generated_sizes_agree_with_ash() {
        assert_size::<vk::PhysicalDeviceFeatures2>();
        assert_size::<vk::PhysicalDeviceVulkan12Features>();
        assert_size::<vk::PhysicalDeviceMeshShaderFeaturesEXT>();
        assert_size::<vk::DeviceGroupDeviceCreateInfo>();
        assert_size::<vk::TimelineSemaphoreSubmitInfo>();
        assert_size::<vk::FrameBoundaryEXT>();
    }

    type Reset<'a> = vk::PhysicalDeviceHostQueryResetFeatures<'a>;

    fn enable(features: &mut Reset) {
        features.host_query_reset = vk::TRUE;
    }

    fn unknown(next: *const c_void) -> BaseInStructure<'static> {
        BaseInStructure {
            s_type: vk::StructureType::from_raw(1_999_999_000),
            p_next: next.cast(),
            ..Default::default()
        }
    }

    #[test]
    fn a_copy_leaves_the_original_alone_and_keeps_its_tail() {
        let tail = unknown(std::ptr::null());
        let reset = Reset {
            p_next: (&raw const tail).cast_mut().cast(),
            ..Default::default()
        };
        let first = vk::PhysicalDeviceVulkan11Features {
            p_next: (&raw const reset).cast_mut().cast(),
            multiview: vk::TRUE,
            ..Default::default()
        };
        // SAFETY: both chains are valid until the end of the test.
        unsafe {
            let mut copy = ChainCopy::changing((&raw const first).cast(), enable).unwrap();
            let head = copy.head();
            let copied: &vk::PhysicalDeviceVulkan11Features = find(head).unwrap();
            assert_eq!(copied.multiview, vk::TRUE);
            assert_eq!(find::<Reset>(head).unwrap().host_query_reset, vk::TRUE);
            assert_eq!(links(head).nth(2), Some(&raw const tail));
        }
        assert_eq!(reset.host_query_reset, vk::FALSE);
    }

    #[test]
    fn nothing_is_changed_behind_an_unknown_structure() {
        let reset = Reset::default();
        let first = unknown((&raw const reset).cast());
        // SAFETY: the chain is valid.
        assert!(unsafe { ChainCopy::changing((&raw const first).cast(), enable) }.is_none());
    }
}
