//! Runs the manual's recipes for an engine's own spans around one submission.

#[path = "../../examples/spans/spans.rs"]
mod spans;

use integration_tests::gpu::Gpu;
use integration_tests::workload::pause;
use perfetto_sdk::track_event_category_enabled;
use tracing_perfetto_sdk::perfetto_te_ns;

integration_tests::workloads![spans_in_rust, spans_in_cpp];

extern "C" fn submit() {
    let gpu = Gpu::default();
    gpu.run(&[crate::work(&gpu)]);
}

fn spans_in_rust() {
    spans::start_tracing();
    while !track_event_category_enabled!("tracing") {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    spans::render_frame(|| submit());
    pause("done");
}

/// Loads `./spans.so`, which is built from `programs/spans.cc`.
fn spans_in_cpp() {
    // SAFETY: the library is the tests' own, and has this function with this signature.
    let traced_frame: extern "C" fn(extern "C" fn()) = unsafe {
        let library = libc::dlopen(c"./spans.so".as_ptr(), libc::RTLD_NOW);
        assert!(!library.is_null());
        std::mem::transmute(libc::dlsym(library, c"traced_frame".as_ptr()))
    };
    traced_frame(submit);
    pause("done");
}
