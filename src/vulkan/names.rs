//! Reads the names that the program gives to labels and objects.

use std::borrow::Cow;
use std::ffi::c_char;

use stagelight_format::limits;

/// Returns the name in the form that a trace shows. A null or empty string is no name.
///
/// # Safety
/// `text` is null, or a terminated string that outlives the result.
pub unsafe fn given_name<'a>(text: *const c_char) -> Option<Cow<'a, str>> {
    if text.is_null() {
        return None;
    }
    // SAFETY: `strnlen` reads no further than the terminator.
    let length = unsafe { libc::strnlen(text, limits::NAME_BYTES + 4) };
    // SAFETY: `strnlen` has just read this many bytes.
    let bytes = unsafe { std::slice::from_raw_parts(text.cast(), length) };
    (!bytes.is_empty()).then(|| stagelight_format::timeline::clean_name(bytes))
}

/// # Safety
/// `text` is null, or a terminated string that outlives the result.
#[inline]
pub unsafe fn label_name<'a>(text: *const c_char) -> Cow<'a, str> {
    // SAFETY: the caller guarantees a null or terminated string.
    unsafe { given_name(text) }.unwrap_or("Label".into())
}
