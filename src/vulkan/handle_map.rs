//! From a dispatchable handle to our state for it, without a lock.
//!
//! Nodes are never unlinked or freed, only emptied and used again, so a reader can always follow
//! a chain. Vulkan forbids using a handle while it is being destroyed, so a value cannot go away
//! under the thread that looked it up.

use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

const VACANT: u64 = 0;

struct Node<T> {
    key: AtomicU64,
    value: AtomicPtr<T>,
    next: AtomicPtr<Node<T>>,
}

impl<T> Node<T> {
    const fn vacant() -> Self {
        Self {
            key: AtomicU64::new(VACANT),
            value: AtomicPtr::new(ptr::null_mut()),
            next: AtomicPtr::new(ptr::null_mut()),
        }
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        // SAFETY: a node that has been linked is never freed.
        std::iter::successors(Some(self), |node| unsafe {
            node.next.load(Acquire).as_ref()
        })
    }
}

/// `BUCKETS` is a power of two above 1. The map is meant to be a static.
pub struct HandleMap<T, const BUCKETS: usize>([Node<T>; BUCKETS], PhantomData<Arc<T>>);

impl<T, const BUCKETS: usize> HandleMap<T, BUCKETS> {
    pub const fn new() -> Self {
        Self([const { Node::vacant() }; BUCKETS], PhantomData)
    }

    #[inline(always)]
    fn bucket(&self, key: u64) -> &Node<T> {
        let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        &self.0[(hash >> (64 - BUCKETS.ilog2())) as usize]
    }

    #[inline(always)]
    fn node(&self, key: u64) -> Option<&Node<T>> {
        let mut node = self.bucket(key);
        while node.key.load(Acquire) != key {
            // SAFETY: a node that has been linked is never freed.
            node = unsafe { node.next.load(Acquire).as_ref() }?;
        }
        Some(node)
    }

    /// # Safety
    /// `key` is not removed or inserted again while the result is in use.
    #[inline(always)]
    pub unsafe fn get<'a>(&self, key: u64) -> Option<&'a T> {
        // SAFETY: the map holds a count of the `Arc` until the key is removed.
        unsafe { self.node(key)?.value.load(Acquire).as_ref() }
    }

    pub fn insert(&self, key: u64, value: Arc<T>) {
        if key == VACANT {
            return;
        }
        self.remove(key);
        let bucket = self.bucket(key);
        let claim = |node: &&Node<T>| {
            node.key.load(Acquire) == VACANT
                && node
                    .key
                    .compare_exchange(VACANT, key, AcqRel, Acquire)
                    .is_ok()
        };
        let node = bucket.chain().find(claim).unwrap_or_else(|| {
            let node: &Node<T> = Box::leak(Box::new(Node::vacant()));
            node.key.store(key, Release);
            _ = bucket.next.fetch_update(AcqRel, Acquire, |head| {
                node.next.store(head, Release);
                Some(ptr::from_ref(node).cast_mut())
            });
            node
        });
        node.value.store(Arc::into_raw(value).cast_mut(), Release);
    }

    pub fn remove(&self, key: u64) -> Option<Arc<T>> {
        let node = self.node(key).filter(|_| key != VACANT)?;
        let value = node.value.swap(ptr::null_mut(), AcqRel);
        node.key.store(VACANT, Release);
        // SAFETY: the pointer came from `Arc::into_raw`, and the swap took it only once.
        (!value.is_null()).then(|| unsafe { Arc::from_raw(value) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_share_buckets_see_only_their_own_values_and_reuse_nodes() {
        static MAP: HandleMap<u64, 2> = HandleMap::new();
        std::thread::scope(|scope| {
            for thread in 1..=4u64 {
                scope.spawn(move || {
                    for round in 0..500 {
                        let keys = (0..5).map(|at| thread << 32 | round << 8 | at);
                        keys.clone().for_each(|key| MAP.insert(key, Arc::new(!key)));
                        for key in keys {
                            // SAFETY: only this thread removes the key.
                            assert_eq!(unsafe { MAP.get(key) }, Some(&!key));
                            assert_eq!(MAP.remove(key).as_deref(), Some(&!key));
                            assert_eq!(MAP.remove(key), None);
                        }
                    }
                });
            }
        });
        assert!(MAP.0.iter().all(|bucket| bucket.chain().count() <= 40));
    }
}
