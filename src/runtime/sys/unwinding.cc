// Lets a thread of the program end while it is inside the layer.
//
// Wine ends each thread at exit with a signal whose handler calls `pthread_exit`, and that unwinds
// the stack from whatever instruction it was at. Rust aborts the process if this reaches a
// `catch_unwind`, and its destructors are not made for it. So it passes through this library's Rust
// frames as it would through C. The layer's build script has the linker put this in their way
// (--wrap), and the program's own frames are untouched.

#include <unwind.h>

extern "C" {

// This is weak, so that the library still loads if a later Rust gives the function another name.
[[gnu::weak]] _Unwind_Reason_Code __real_rust_eh_personality(int, _Unwind_Action, _Unwind_Exception_Class,
                                                             _Unwind_Exception*, _Unwind_Context*);

_Unwind_Reason_Code __wrap_rust_eh_personality(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                                               _Unwind_Exception* exception, _Unwind_Context* frame) {
  if (actions & _UA_FORCE_UNWIND) return _URC_CONTINUE_UNWIND;
  return __real_rust_eh_personality(version, actions, kind, exception, frame);
}

}  // extern "C"
