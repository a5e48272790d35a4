//! A session of the service inside this process.

use std::ffi::c_void;
use std::ptr::NonNull;

use perfetto_sdk_sys::{self as sys, PerfettoTracingSessionImpl};

pub struct EmbeddedSession(NonNull<PerfettoTracingSessionImpl>);

impl EmbeddedSession {
    /// Starts a session with `config`, which is an encoded `TraceConfig`.
    pub fn start(config: &[u8]) -> Option<Self> {
        // SAFETY: the session is used only if it exists, and the config is only read.
        unsafe {
            let session = NonNull::new(sys::PerfettoTracingSessionInProcessCreate())?;
            let bytes = config.as_ptr().cast_mut().cast();
            sys::PerfettoTracingSessionSetup(session.as_ptr(), bytes, config.len());
            sys::PerfettoTracingSessionStartAsync(session.as_ptr());
            Some(Self(session))
        }
    }

    /// Asks for the stop and does not wait, because the stop needs an answer from the calling
    /// thread.
    pub fn stop(&mut self) {
        // SAFETY: the session lives until it is dropped.
        unsafe { sys::PerfettoTracingSessionStopAsync(self.0.as_ptr()) };
    }

    /// Takes the committed packets out of the service's buffer, framed as in a trace file.
    pub fn read(&mut self) -> Vec<u8> {
        unsafe extern "C" fn append(
            _: *mut PerfettoTracingSessionImpl,
            data: *const c_void,
            length: usize,
            _: bool,
            packets: *mut c_void,
        ) {
            if length > 0 {
                // SAFETY: the SDK passes `length` bytes, while `read` waits and owns `packets`.
                unsafe {
                    let data = std::slice::from_raw_parts(data.cast(), length);
                    (*packets.cast::<Vec<u8>>()).extend_from_slice(data);
                }
            }
        }
        let mut packets = Vec::new();
        let target = (&raw mut packets).cast();
        // SAFETY: the session is live, and the call returns only after the last `append`.
        unsafe {
            sys::PerfettoTracingSessionReadTraceBlocking(self.0.as_ptr(), Some(append), target)
        };
        packets
    }
}

impl Drop for EmbeddedSession {
    fn drop(&mut self) {
        // SAFETY: the session is not used again.
        unsafe { sys::PerfettoTracingSessionDestroy(self.0.as_ptr()) };
    }
}
