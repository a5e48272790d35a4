//! Waits that end even if what they wait for has frozen.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

const POLL_PERIOD: Duration = Duration::from_micros(200);

/// Polls until `is_done`, and returns false if `limit` passes first. It takes no lock, so it is
/// safe at exit.
pub fn wait_until(limit: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !is_done() {
        if start.elapsed() >= limit {
            return false;
        }
        thread::sleep(POLL_PERIOD);
    }
    true
}

/// Waits as [`wait_until`] does, but starts the `limit` anew whenever `progress` changes.
pub fn wait_while_progressing(
    limit: Duration,
    progress: impl Fn() -> u64,
    mut is_done: impl FnMut() -> bool,
) -> bool {
    loop {
        let (seen, mut has_ended) = (progress(), false);
        let has_news = wait_until(limit, || {
            has_ended = is_done();
            has_ended || progress() != seen
        });
        if has_ended || !has_news {
            return has_ended;
        }
        thread::sleep(POLL_PERIOD);
    }
}

/// Waits for one thread or service. If that has let a wait run out, it is not waited for again
/// until it has made progress, so a frozen one delays the program only once.
pub struct BoundedWait {
    progress: AtomicU64,
    progress_when_given_up: AtomicU64,
}

impl BoundedWait {
    pub const fn new() -> Self {
        Self {
            progress: AtomicU64::new(1),
            progress_when_given_up: AtomicU64::new(0),
        }
    }

    pub fn note_progress(&self) {
        self.progress.fetch_add(1, Ordering::Relaxed);
    }

    /// Waits as the free function [`wait_until`] does, but not at all for one that is frozen.
    pub fn wait_until(&self, limit: Duration, is_done: impl FnMut() -> bool) -> bool {
        self.wait(limit, || 0, is_done)
    }

    /// Waits for as long as it makes progress, and for `limit` without any.
    pub fn wait_while_progressing(&self, limit: Duration, is_done: impl FnMut() -> bool) -> bool {
        self.wait(limit, || self.progress(), is_done)
    }

    fn progress(&self) -> u64 {
        self.progress.load(Ordering::Relaxed)
    }

    fn wait(
        &self,
        limit: Duration,
        extends_limit: impl Fn() -> u64,
        mut is_done: impl FnMut() -> bool,
    ) -> bool {
        if self.progress() == self.progress_when_given_up.load(Ordering::Relaxed) {
            return is_done();
        }
        let has_answered = wait_while_progressing(limit, extends_limit, is_done);
        if !has_answered {
            self.progress_when_given_up
                .store(self.progress(), Ordering::Relaxed);
        }
        has_answered
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_frozen_is_not_waited_for_again_until_it_makes_progress() {
        let service = BoundedWait::new();
        let answers_second_poll = || {
            let mut polled = false;
            service.wait_until(Duration::MAX, || std::mem::replace(&mut polled, true))
        };
        assert!(answers_second_poll());
        assert!(!service.wait_until(Duration::ZERO, || false));
        assert!(!answers_second_poll());
        service.note_progress();
        assert!(answers_second_poll());
    }
}
