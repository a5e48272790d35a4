//! A thread that ends in the middle of a Vulkan call, as Wine's threads do at exit.

use std::ffi::c_void;
use std::ptr::{from_ref, null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use ash::vk;
use integration_tests::{vulkan, workloads};

use super::Stepper;

workloads![killed_in_a_call];

static IS_ARMED: AtomicBool = AtomicBool::new(false);

struct Call(vk::PFN_vkEndCommandBuffer, vk::CommandBuffer);

// These functions have nothing to drop and cannot panic, so they unwind as C would.

extern "system" fn allocate(
    _: *mut c_void,
    size: usize,
    alignment: usize,
    _: vk::SystemAllocationScope,
) -> *mut c_void {
    // SAFETY: the armed thread owns nothing, and Vulkan's alignments are powers of two.
    unsafe {
        if IS_ARMED.swap(false, SeqCst) {
            libc::pthread_exit(null_mut());
        }
        libc::memalign(alignment, size)
    }
}

extern "system" fn reallocate(
    _: *mut c_void,
    old: *mut c_void,
    size: usize,
    _: usize,
    _: vk::SystemAllocationScope,
) -> *mut c_void {
    // SAFETY: the memory came from the C library.
    unsafe { libc::realloc(old, size) }
}

extern "system" fn free(_: *mut c_void, memory: *mut c_void) {
    // SAFETY: the memory came from the C library.
    unsafe { libc::free(memory) }
}

extern "C" fn make_call(call: *mut c_void) -> *mut c_void {
    // SAFETY: the `Call` outlives the thread, and its buffer is recording.
    _ = unsafe {
        let Call(end, buffer) = *call.cast();
        end(buffer)
    };
    null_mut()
}

/// Lavapipe allocates for the layer's last timestamp, which puts the end deep within the layer.
fn killed_in_a_call() {
    let stepper = Stepper::new();
    stepper.run("before");
    let device = &stepper.gpu.device;
    let callbacks = vk::AllocationCallbacks::default()
        .pfn_allocation(Some(allocate))
        .pfn_reallocation(Some(reallocate))
        .pfn_free(Some(free));
    let pool = vulkan!(device.create_command_pool(&Default::default(), Some(&callbacks))).unwrap();
    let buffer = stepper.gpu.allocate(pool, vk::CommandBufferLevel::PRIMARY);
    vulkan!(device.begin_command_buffer(buffer, &Default::default())).unwrap();
    let (all, none) = (vk::PipelineStageFlags::ALL_COMMANDS, Default::default());
    vulkan!(device.cmd_pipeline_barrier(buffer, all, all, none, &[], &[], &[]));

    IS_ARMED.store(true, SeqCst);
    let call = Call(device.fp_v1_0().end_command_buffer, buffer);
    let mut thread = 0;
    // SAFETY: `call` outlives the thread.
    unsafe {
        libc::pthread_create(
            &mut thread,
            null(),
            make_call,
            from_ref(&call).cast_mut().cast(),
        );
        libc::pthread_join(thread, null_mut());
    }
    assert!(!IS_ARMED.load(SeqCst), "the thread was not killed");
    stepper.run("after");
    std::process::exit(0);
}
