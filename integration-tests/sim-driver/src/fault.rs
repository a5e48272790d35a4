//! Things that go wrong on request.

use std::ffi::{CString, c_char, c_void};

use serde::{Deserialize, Serialize};

use crate::config::LIBRARY_NAME;

/// A change in a card's behaviour, listed in the [`Config`](crate::Config) or injected later.
/// Counts are kept per card.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    /// While true, `vkCreateQueryPool` is out of memory.
    FailQueryPools(bool),
    /// While true, `vkAllocateMemory` is out of memory.
    FailMemory(bool),
    /// While true, `vkCreateFence` is out of memory.
    FailFences(bool),
    /// While true, `vkAllocateCommandBuffers` is out of memory.
    FailCommandBuffers(bool),
    /// The next `count` submissions are out of memory and have no effect.
    FailSubmits { count: u32 },
    /// While true, submissions with no batch are out of memory and have no effect.
    FailEmptySubmits(bool),
    /// Every existing device is lost. Its pending work never completes; submissions, and waits for
    /// anything unfinished, return `VK_ERROR_DEVICE_LOST`.
    LoseDevice,

    /// Every existing swapchain is out of date, as after a resize.
    OutdateSwapchains,
    /// While true, present timing hands out no result, as when a compositor is slow to tell.
    HoldPresentTimes(bool),
    /// From now on each shader module, and each pipeline that its cache lacks, takes this long.
    CompileTime { ns: u64 },

    /// No further batch starts. Those that have started finish.
    Hold,
    /// The GPU sticks inside the `nth` draw, dispatch or copy of the batches that start from now.
    /// The next one is the first. The host sees the effects of all that came before it, and other
    /// queues carry on. If the device is lost meanwhile, no query can be read any more.
    Stick { nth: u64 },
    /// While true, the host sees the effects of each command within a millisecond of its end, and
    /// not only when its batch ends.
    ShowProgress(bool),
    /// Ends a [`Fault::Hold`] and a [`Fault::Stick`].
    Release,

    /// From now on the counter runs fast, or if negative slow, by this much. It does not jump.
    Drift { ppm: f64 },
    /// The counter starts again from 0.
    RestartCounter,
    /// The counter jumps. A jump back is what a long suspend looks like against `CLOCK_BOOTTIME`.
    JumpCounter { ns: i64 },
    /// The counter, and all work with it, stands still for this long.
    PauseCounter { ns: u64 },
    /// As the next batch with commands starts, the counter jumps forward so that it wraps this long
    /// after. All families of fewer than 64 valid bits wrap together; 64-bit ones wrap only on a
    /// card that has no others.
    WrapAfterNextBatchStarts { ns: u64 },

    /// Calibrated timestamps read this far ahead of what queries read.
    CalibrationOffset { ns: i64 },
    /// Calibrations report this many times their usual deviation, and err by up to that much.
    CalibrationDeviation { factor: u32 },

    /// The `nth` timestamp to execute from now reads 0. The next one is the first.
    ZeroTimestamp { nth: u64 },
    /// While true, timestamps are not written, and their queries never become available.
    DropTimestamps(bool),
    /// The `nth` timestamp to execute from now reads `ticks` early. The next one is the first.
    EarlyTimestamp { nth: u64, ticks: u64 },

    /// Registers the driver's `atexit` handler, which so runs before those registered earlier.
    /// Once it has run, devices are lost and any call is a violation.
    RegisterExitHandler,
}

/// What `sim_driver_inject` takes, as JSON.
#[derive(Serialize, Deserialize)]
pub(crate) struct Injection {
    pub card: Option<usize>,
    pub fault: Fault,
}

impl Fault {
    /// Applies the fault to every card of the driver that this process has loaded.
    ///
    /// # Panics
    /// If the loader has not loaded the driver yet.
    pub fn inject(self) {
        self.send(None);
    }

    /// As [`Fault::inject`], for one of [`Config::cards`](crate::Config::cards).
    pub fn inject_into(self, card: usize) {
        self.send(Some(card));
    }

    /// The caller's own copy of the driver's statics is not the one in use, hence the detour.
    fn send(self, card: Option<usize>) {
        type Inject = unsafe extern "C" fn(*const c_char) -> bool;
        let json = serde_json::to_vec(&Injection { card, fault: self }).expect("faults serialise");
        let json = CString::new(json).expect("JSON has no NUL");
        let name = CString::new(LIBRARY_NAME).expect("the name has no NUL");
        // SAFETY: the strings are terminated, `RTLD_NOLOAD` runs no code, and the symbol has this
        // signature in every build of this crate.
        let accepted = unsafe {
            let library = libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD);
            assert!(!library.is_null(), "the simulated driver is not loaded");
            let symbol = libc::dlsym(library, c"sim_driver_inject".as_ptr());
            assert!(!symbol.is_null(), "{LIBRARY_NAME} takes no faults");
            let accepted = std::mem::transmute::<*mut c_void, Inject>(symbol)(json.as_ptr());
            libc::dlclose(library);
            accepted
        };
        assert!(accepted, "the simulated driver refused {self:?}");
    }
}
