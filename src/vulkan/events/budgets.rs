//! Follows the usage and the budget of a device's heaps.
//!
//! The worker asks the driver while the program works. A large allocation may be freed again before
//! the worker comes by, so the thread that has made one asks by itself.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use stagelight_driver::budget::BudgetQuery;
use stagelight_format::timeline::Topic;
use stagelight_runtime::host::{self, lock};
use stagelight_runtime::producer::{self, ledger};
use stagelight_runtime::worker;

const PERIOD_NS: u64 = 100_000_000;
const PERIOD_AFTER_ALLOCATION_NS: u64 = 10_000_000;
/// Allocating this much takes a driver far longer than answering us.
const LARGE_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub struct Budgets {
    /// This is `None` if the driver cannot tell, and once the device is being destroyed.
    watch: Mutex<Option<Watch>>,
    /// So many bytes have been allocated since the driver was last asked. A free counts as one.
    allocated: AtomicU64,
}

struct Watch {
    query: BudgetQuery,
    device: u64,
    device_name: String,
    last_asked: u64,
}

impl Budgets {
    /// The ledger knows the device as `device`.
    pub fn new(query: BudgetQuery, device: u64, device_name: String) -> Self {
        Self {
            watch: Mutex::new(Some(Watch {
                query,
                device,
                device_name,
                last_asked: 0,
            })),
            allocated: AtomicU64::new(0),
        }
    }

    /// # Safety
    /// The device is live.
    #[inline]
    pub unsafe fn note_allocation(&self, bytes: u64) {
        if !producer::demand().topics.has(Topic::Memory) {
            return;
        }
        if self.allocated.fetch_add(bytes, Ordering::Relaxed) + bytes >= LARGE_BYTES {
            // SAFETY: the caller's promise.
            unsafe { self.ask_if_older_than(0) };
        }
        worker::wake();
    }

    /// Has the worker ask soon, since memory has been freed.
    #[inline]
    pub fn note_free(&self) {
        if producer::demand().topics.has(Topic::Memory) {
            self.allocated.fetch_max(1, Ordering::Relaxed);
            worker::wake();
        }
    }

    /// # Safety
    /// The device is live.
    pub unsafe fn poll(&self) {
        if producer::demand().topics.has(Topic::Memory) {
            let period = match self.allocated.load(Ordering::Relaxed) {
                0 => PERIOD_NS,
                _ => PERIOD_AFTER_ALLOCATION_NS,
            };
            // SAFETY: the caller's promise.
            unsafe { self.ask_if_older_than(period) };
        }
    }

    /// # Safety
    /// The device is live.
    unsafe fn ask_if_older_than(&self, age: u64) {
        // Nobody waits for another thread's question. The bytes stay counted, so the next comes soon.
        let Ok(mut watch) = self.watch.try_lock() else {
            return;
        };
        let now = host::boot_time();
        if let Some(watch) = watch.as_mut().filter(|watch| watch.last_asked + age <= now) {
            watch.last_asked = now;
            self.allocated.store(0, Ordering::Relaxed);
            // SAFETY: an instance outlives its devices.
            let heaps = unsafe { watch.query.ask() };
            ledger::note_budgets(watch.device, &watch.device_name, &heaps);
        }
    }

    /// Nothing is added to the ledger after this.
    pub fn stop(&self) {
        *lock(&self.watch) = None;
    }
}
