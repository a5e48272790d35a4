//! A program whose `main` ends with `pthread_exit`, so that it lives as long as its last thread.
//! It has no Rust `main`, which would not let that call unwind.
#![no_main]

use std::ffi::{c_int, c_void};
use std::time::Duration;

use integration_tests::gpu::Gpu;
use integration_tests::workload::{fact, run_one_of};

integration_tests::workloads![main_starts_vulkan, main_never_uses_vulkan];

unsafe extern "C-unwind" {
    fn pthread_exit(value: *mut c_void) -> !;
}

#[unsafe(no_mangle)]
extern "C-unwind" fn main() -> c_int {
    extern "C" fn say_goodbye() {
        std::hint::black_box(&mut [0u8; 3 << 20]);
        let mut blocked = std::mem::MaybeUninit::uninit();
        // SAFETY: the first call fills the set.
        let is_blocked = unsafe {
            libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), blocked.as_mut_ptr());
            libc::sigismember(blocked.as_ptr(), libc::SIGTERM)
        };
        fact("exit handler can be ended", is_blocked == 0);
    }
    run_one_of(&[WORKLOADS]);
    // SAFETY: the handler is in the program itself, and this frame has nothing to drop.
    unsafe {
        libc::atexit(say_goodbye);
        pthread_exit(std::ptr::null_mut())
    }
}

fn frame(name: &str) {
    let gpu = Gpu::default();
    let kernel = gpu.kernel("step");
    gpu.run(&[gpu.record(name, |commands| commands.dispatch(&kernel, 16, 10))]);
}

/// Stays for a while as the program's only thread, and must not be taken for one of the layer's.
fn finish_later() {
    let roomy = std::thread::Builder::new().stack_size(8 << 20);
    _ = roomy.spawn(|| {
        std::thread::sleep(Duration::from_millis(800));
        frame("last");
    });
}

fn main_starts_vulkan() {
    frame("first");
    finish_later();
}

fn main_never_uses_vulkan() {
    std::thread::spawn(|| {
        frame("first");
        finish_later();
    });
}
