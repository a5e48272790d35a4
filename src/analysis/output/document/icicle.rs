//! Lays a tree out as an icicle graph: each stage below the one that encloses it, and as wide as
//! its time.

use crate::Kind;
use crate::output::tree::name_with_hash;
use crate::report::TreeRow;

/// A stage with a smaller share of its queue would be less than a pixel wide.
const NARROWEST: f64 = 0.001;
const MOST_LEVELS: usize = 16;

pub struct Icicle {
    pub slabs: Vec<Slab>,
    /// The tree has so many stages, with those that have no slab.
    pub all_stages: usize,
    pub is_per_frame: bool,
}

/// Places one stage. The start and the width are shares of the whole.
pub struct Slab {
    pub depth: usize,
    pub start: f64,
    pub width: f64,
    pub kind: Kind,
    pub name: String,
    pub time: u64,
}

impl Icicle {
    pub fn of(rows: &[TreeRow]) -> Self {
        // The node 0 stands for the queue, and each row's node is its index plus one.
        let mut shares_of_children = vec![0.0; rows.len() + 1];
        let mut parents = Vec::with_capacity(rows.len());
        let mut ancestors = vec![0];
        for (row, node) in rows.iter().zip(1..) {
            ancestors.truncate(row.depth + 1);
            let parent = ancestors[ancestors.len() - 1];
            shares_of_children[parent] += row.share_of_parent;
            parents.push(parent);
            ancestors.push(node);
        }
        let (mut widths, mut next_starts) = (vec![1.0], vec![0.0]);
        let mut slabs = Vec::new();
        for (row, parent) in rows.iter().zip(parents) {
            // Siblings that overlap may add up to more than their parent, and are then squeezed.
            let share = row.share_of_parent / f64::max(shares_of_children[parent], 1.0);
            let (start, width) = (next_starts[parent], widths[parent] * share);
            next_starts[parent] += width;
            widths.push(width);
            next_starts.push(start);
            if width >= NARROWEST && row.depth < MOST_LEVELS {
                slabs.push(Slab {
                    depth: row.depth,
                    start,
                    width,
                    kind: row.stage.kind(),
                    name: name_with_hash(&row.stage, row.pipeline.as_deref()),
                    time: row.per_frame.unwrap_or(row.total),
                });
            }
        }
        Self {
            slabs,
            all_stages: rows.len(),
            is_per_frame: rows.iter().any(|row| row.per_frame.is_some()),
        }
    }
}
