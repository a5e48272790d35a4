//! Registers our data sources, and passes on what the service asks of them.

use std::cell::RefCell;
use std::ffi::c_void;
use std::ptr;

use perfetto_sdk_sys::{self as sys, PerfettoDsImpl};
use prost::Message;
use stagelight_format::link;
use stagelight_protos::perfetto::DataSourceDescriptor;

use crate::host::panic::contain;

/// One session's use of one data source, which Perfetto calls an instance of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instance {
    pub(super) source: *mut PerfettoDsImpl,
    pub(super) index: u32,
}

// SAFETY: a registered data source is never freed, and may be used from any thread.
unsafe impl Send for Instance {}

/// A flush or a stop, which the service takes to be done when this is dropped.
pub struct Pending(Request);

enum Request {
    Flush(*mut sys::PerfettoDsAsyncFlusher),
    Stop(*mut sys::PerfettoDsAsyncStopper),
}

// SAFETY: the SDK lets any thread complete a postponed request.
unsafe impl Send for Pending {}

impl Drop for Pending {
    fn drop(&mut self) {
        // SAFETY: the request was postponed, and is completed only here.
        unsafe {
            match self.0 {
                Request::Flush(flusher) => sys::PerfettoDsFlushDone(flusher),
                Request::Stop(stopper) => sys::PerfettoDsStopDone(stopper),
            }
        }
    }
}

/// The SDK calls these on its own thread.
pub trait Listener {
    fn set_up(instance: Instance, config: &[u8]);
    fn start(instance: Instance);
    fn flush(instance: Instance, pending: Pending);
    fn stop(instance: Instance, pending: Pending);
}

thread_local! {
    /// The writer registers the counters' data sources, and keeps them here to describe them anew.
    static COUNTER_SOURCES: RefCell<Vec<(&'static str, *mut PerfettoDsImpl)>> = RefCell::default();
}

fn descriptor(name: &str) -> Vec<u8> {
    let descriptor = DataSourceDescriptor {
        name: Some(name.into()),
        will_notify_on_stop: Some(true),
        will_notify_on_start: Some(true),
        handles_incremental_state_clear: Some(true),
        gpu_counter_descriptor: None,
    };
    descriptor.encode_to_vec()
}

/// Gives the descriptors of the counters' data sources these further fields.
pub fn describe_counters(fields: &[u8]) {
    for (name, source) in COUNTER_SOURCES.with_borrow(Vec::clone) {
        let bytes = [&descriptor(name), fields].concat();
        // SAFETY: the source is registered under that name, and the descriptor is copied.
        unsafe { sys::PerfettoDsImplUpdateDescriptor(source, bytes.as_ptr().cast(), bytes.len()) };
    }
}

pub fn register<L: Listener>() {
    for name in link::Source::ALL.into_iter().flat_map(link::Source::names) {
        let descriptor = descriptor(name);
        let mut enabled = ptr::null_mut();
        // SAFETY: the source is new, it is registered last, and the descriptor is copied.
        unsafe {
            let source = sys::PerfettoDsImplCreate();
            sys::PerfettoDsSetOnSetupCallback(source, Some(on_setup::<L>));
            sys::PerfettoDsSetOnStartCallback(source, Some(on_start::<L>));
            sys::PerfettoDsSetOnFlushCallback(source, Some(on_flush::<L>));
            sys::PerfettoDsSetOnStopCallback(source, Some(on_stop::<L>));
            sys::PerfettoDsSetOnCreateIncr(source, Some(create_clear_request));
            sys::PerfettoDsSetOnDeleteIncr(source, Some(delete_clear_request));
            sys::PerfettoDsSetBufferExhaustedPolicy(
                source,
                sys::PerfettoDsBufferExhaustedPolicy_PERFETTO_DS_BUFFER_EXHAUSTED_POLICY_STALL_AND_DROP,
            );
            let bytes = descriptor.as_ptr().cast();
            sys::PerfettoDsImplRegister(source, &mut enabled, bytes, descriptor.len());
            if link::Source::named(name) == Some(link::Source::Counters) {
                COUNTER_SOURCES.with_borrow_mut(|all| all.push((name, source)));
            }
        }
    }
}

unsafe extern "C" fn on_setup<L: Listener>(
    source: *mut PerfettoDsImpl,
    index: u32,
    config: *mut c_void,
    length: usize,
    _: *mut c_void,
    _: *mut sys::PerfettoDsOnSetupArgs,
) -> *mut c_void {
    // SAFETY: the SDK passes `length` bytes, and never none: they hold at least our name.
    let config = unsafe { std::slice::from_raw_parts(config.cast(), length) };
    contain(|| L::set_up(Instance { source, index }, config));
    ptr::null_mut()
}

unsafe extern "C" fn on_start<L: Listener>(
    source: *mut PerfettoDsImpl,
    index: u32,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut sys::PerfettoDsOnStartArgs,
) {
    contain(|| L::start(Instance { source, index }));
}

unsafe extern "C" fn on_flush<L: Listener>(
    source: *mut PerfettoDsImpl,
    index: u32,
    _: *mut c_void,
    _: *mut c_void,
    arguments: *mut sys::PerfettoDsOnFlushArgs,
) {
    // SAFETY: the arguments are those of this call, and are postponed once.
    let request = Request::Flush(unsafe { sys::PerfettoDsOnFlushArgsPostpone(arguments) });
    contain(|| L::flush(Instance { source, index }, Pending(request)));
}

unsafe extern "C" fn on_stop<L: Listener>(
    source: *mut PerfettoDsImpl,
    index: u32,
    _: *mut c_void,
    _: *mut c_void,
    arguments: *mut sys::PerfettoDsOnStopArgs,
) {
    // SAFETY: the arguments are those of this call, and are postponed once.
    let request = Request::Stop(unsafe { sys::PerfettoDsOnStopArgsPostpone(arguments) });
    contain(|| L::stop(Instance { source, index }, Pending(request)));
}

/// The SDK clears incremental state by making it anew. Ours is one flag that says so.
extern "C" fn create_clear_request(
    _: *mut PerfettoDsImpl,
    _: u32,
    _: *mut sys::PerfettoDsTracerImpl,
    _: *mut c_void,
) -> *mut c_void {
    Box::into_raw(Box::new(true)).cast()
}

unsafe extern "C" fn delete_clear_request(flag: *mut c_void) {
    // SAFETY: the SDK hands back, once, what `create_clear_request` made.
    drop(unsafe { Box::from_raw(flag.cast::<bool>()) });
}
