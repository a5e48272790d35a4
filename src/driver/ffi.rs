//! Turns Vulkan's raw pointers into Rust's types.

/// Views a Vulkan array as a slice. A null pointer gives an empty one.
///
/// # Safety
/// Unless `count` is 0, `items` is null or points to that many values, which outlive the result.
#[inline]
pub unsafe fn array<'a, T>(items: *const T, count: u32) -> &'a [T] {
    if count == 0 || items.is_null() {
        return &[];
    }
    // SAFETY: the pointer is not null, so the caller guarantees `count` values behind it.

    unsafe { std::slice::from_raw_parts(items, count as usize) }
}

/// Gives a function from `vkGet*ProcAddr` its real type.
///
/// # Safety
/// `F` is the function pointer type of the command that was looked up.
#[inline(always)]
pub unsafe fn cast<F: Copy>(function: unsafe extern "system" fn()) -> F {
    const { assert!(size_of::<F>() == size_of::<usize>()) };
    // SAFETY: both types are function pointers, and the caller guarantees the signature.

    unsafe { std::mem::transmute_copy(&function) }
}
