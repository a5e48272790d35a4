//! Writes packets into the memory shared with the service.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use perfetto_sdk_sys as sys;
use stagelight_format::encode::sequence::PacketSink;

use super::Instance;
use crate::host::BoundedWait;

static SERVICE: BoundedWait = BoundedWait::new();
static COMMITS_SENT: AtomicUsize = AtomicUsize::new(0);
static COMMITS_ACKNOWLEDGED: AtomicUsize = AtomicUsize::new(0);

/// Waits briefly until the service has all that was committed. A dead one never answers.
pub fn wait_for_commits() {
    let sent = COMMITS_SENT.load(Ordering::Relaxed);
    let acknowledged = || COMMITS_ACKNOWLEDGED.load(Ordering::Acquire) >= sent;
    SERVICE.wait_until(Duration::from_millis(500), acknowledged);
}

/// This is where one instance's packets go. It belongs to the writer thread.
pub struct Sink {
    instance: Instance,
    /// This counts how often the SDK has begun to drop packets.
    drops: u64,
    /// The SDK has us write to this memory while it is dropping packets.
    scratch: *mut u8,
}

impl Sink {
    pub fn new(instance: Instance) -> Self {
        Self {
            instance,
            drops: 0,
            scratch: std::ptr::null_mut(),
        }
    }

    pub fn instance(&self) -> Instance {
        self.instance
    }

    /// Calls `body` with the instance's tracer, or returns `None` if the instance has ended.
    pub fn trace<T>(&mut self, body: impl FnOnce(&mut Tracer) -> T) -> Option<T> {
        let Instance { source, index } = self.instance;
        // SAFETY: `source` is registered. An iteration ends by itself when it runs out of
        // instances, and otherwise `Tracer` breaks it off.
        let iteration = unsafe {
            let mut iteration = sys::PerfettoDsImplTraceIterateBegin(source);
            while !iteration.tracer.is_null() && iteration.inst_id != index {
                sys::PerfettoDsImplTraceIterateNext(source, &mut iteration);
            }
            iteration
        };
        (!iteration.tracer.is_null()).then(|| {
            body(&mut Tracer {
                sink: self,
                iteration,
            })
        })
    }
}

pub struct Tracer<'a> {
    sink: &'a mut Sink,
    /// This stands on a live tracer.
    iteration: sys::PerfettoDsImplTracerIterator,
}

impl Tracer<'_> {
    /// Whether the service has asked for interned data to be sent again.
    pub fn take_clear_request(&mut self) -> bool {
        let Instance { source, index } = self.sink.instance;
        // SAFETY: the tracer is live, and its state is the flag that we gave the SDK.
        unsafe {
            let flag = sys::PerfettoDsImplGetIncrementalState(source, self.iteration.tracer, index);
            flag.cast::<bool>().as_mut().is_some_and(std::mem::take)
        }
    }

    /// Hands the packets so far to the service, without waiting.
    pub fn commit(&mut self) {
        extern "C" fn acknowledge(number: *mut c_void) {
            SERVICE.note_progress();
            COMMITS_ACKNOWLEDGED.fetch_max(number.addr(), Ordering::Release);
        }
        let number = COMMITS_SENT.fetch_add(1, Ordering::Relaxed) + 1;
        let number = std::ptr::without_provenance_mut(number);
        // SAFETY: the tracer is live and between packets.
        unsafe { sys::PerfettoDsTracerImplFlush(self.iteration.tracer, Some(acknowledge), number) };
    }
}

impl PacketSink for Tracer<'_> {
    /// It may stall for half a minute before it drops a packet.
    #[inline]
    fn write(&mut self, packet: &[u8]) -> bool {
        let tracer = self.iteration.tracer;
        let mut writer = MaybeUninit::zeroed();
        // SAFETY: the tracer is live, `Begin` initialises the writer, and the copy stays within
        // `write_ptr..end`.
        let (chunk, drops) = unsafe {
            sys::PerfettoDsTracerImplPacketBegin(tracer, writer.as_mut_ptr());
            let writer = writer.assume_init_mut();
            if packet.len() <= writer.end.addr() - writer.write_ptr.addr() {
                writer
                    .write_ptr
                    .copy_from_nonoverlapping(packet.as_ptr(), packet.len());
                writer.write_ptr = writer.write_ptr.add(packet.len());
            } else {
                sys::PerfettoPbMsgWriterAppendBytesSlowpath(writer, packet.as_ptr(), packet.len());
            }
            sys::PerfettoDsTracerImplPacketEnd(tracer, writer);
            (writer.begin, sys::PerfettoDsTracerImplGetDropCount(tracer))
        };
        // The SDK counts only how often it began to drop. Where it has us write tells how long.
        if std::mem::replace(&mut self.sink.drops, drops) != drops {
            self.sink.scratch = chunk;
        }
        chunk != self.sink.scratch
    }
}

impl Drop for Tracer<'_> {
    fn drop(&mut self) {
        let source = self.sink.instance.source;
        // SAFETY: the iteration has not run out, so it must be broken off.
        unsafe { sys::PerfettoDsImplTraceIterateBreak(source, &mut self.iteration) };
    }
}
