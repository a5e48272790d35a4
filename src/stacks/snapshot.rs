//! What it takes to unwind a thread's stack after the thread has moved on.

/// A stack that is deeper than this loses its outer frames.
pub const STACK_BYTES: usize = 32_000;

pub struct Snapshot {
    pub instruction_pointer: u64,
    pub stack_pointer: u64,
    /// The kernel does not tell the frame pointer of a blocked thread, which has 0 here.
    pub frame_pointer: u64,
    /// These are the bytes from the stack pointer upwards.
    pub stack: Vec<u8>,
}

impl Snapshot {
    pub fn word_at(&self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.stack_pointer)?).ok()?;
        Some(u64::from_ne_bytes(
            *self.stack.get(offset..)?.first_chunk()?,
        ))
    }
}
