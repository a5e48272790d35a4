//! Bounded waits for something that may have frozen.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// A thread or service that the program waits for once, and not again until it has moved.
pub struct BoundedWait {
    moves: AtomicU64,
    moves_when_given_up: AtomicU64,
}

impl BoundedWait {
    pub(crate) const fn new() -> Self {
        Self {
            moves: AtomicU64::new(1),
            moves_when_given_up: AtomicU64::new(0),
        }
    }

    pub fn note_move(&self) {
        self.moves.fetch_add(1, Ordering::Relaxed);
    }

    /// As [`super::wait_until`].
    pub fn wait_until(&self, limit: Duration, done: impl FnMut() -> bool) -> bool {
        let moves = || self.moves.load(Ordering::Relaxed);
        let frozen = moves() == self.moves_when_given_up.load(Ordering::Relaxed);
        let answered = super::wait_until(if frozen { Duration::ZERO } else { limit }, done);
        if !answered && !frozen {
            self.moves_when_given_up.store(moves(), Ordering::Relaxed);
        }
        answered
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frozen_peer_is_not_waited_for_again_until_it_moves() {
        let peer = BoundedWait::new();
        let answers_second_poll = || {
            let mut polled = false;
            peer.wait_until(Duration::MAX, || std::mem::replace(&mut polled, true))
        };
        assert!(answers_second_poll());
        assert!(!peer.wait_until(Duration::ZERO, || false));
        assert!(!answers_second_poll());
        peer.note_move();
        assert!(answers_second_poll());
    }
}
