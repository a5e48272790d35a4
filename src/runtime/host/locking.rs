//! Locks that neither a panic nor a fork can turn into a hang.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::halt::{self, Halt};

/// Locks a mutex even if a thread panicked with it: tracing has stopped then, but the program's
/// calls must still get through.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns `None` in the child of a fork, where a thread that is gone may hold the lock for ever.
#[inline]
pub fn lock_unless_forked<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    (!halt::is_set(Halt::Forked)).then(|| lock(mutex))
}
