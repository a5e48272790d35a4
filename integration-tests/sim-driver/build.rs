fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Clocks and faults must outlive an instance, and the loader unloads a driver with its last
    // one.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    // Lets `Fault::inject` find the loaded library without knowing its path.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libsim_driver.so");
}
