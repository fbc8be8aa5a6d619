//! Reducing operands that are all at hand, in the order in which messages would have met.

use std::ops::Range;

use super::blocks::clipped;
use super::segments::Segments;
use crate::datatype::Buffer;
use crate::objects::op::Reduction;

/// A reduction of three or more operands goes this many bytes at a time, so that its partial
/// results stay in the first-level cache.
const PARTIAL_BYTES: usize = 8 << 10;

/// Reduces the operands of the first `ranks` into `out`, which overlaps none of them. They are the
/// leaves of a tree, and `split` gives the two children of the subtree that covers some of them.
#[inline(always)]
pub fn combine(
    team: &Segments,
    (ranks, operand): (usize, impl Fn(usize) -> Buffer),
    split: impl Fn(Range<usize>) -> [Range<usize>; 2],
    out: &Buffer,
    op: &Reduction,
) {
    match ranks {
        0 => {}
        1 => out.copy_from(&operand(0)),
        2 => op.combine(&operand(0), &operand(1), out),
        _ => combine_many(team, (ranks, &operand), &split, out, op),
    }
}

#[inline(never)]
fn combine_many<F: Fn(usize) -> Buffer, S: Fn(Range<usize>) -> [Range<usize>; 2]>(
    team: &Segments,
    (ranks, operand): (usize, &F),
    split: &S,
    out: &Buffer,
    op: &Reduction,
) {
    // Each level of the tree but the leaves and the root has one partial result at a time.
    let levels = (team.size() - 1).ilog2() as usize;
    let allocate = |len| Buffer::scratch(levels * len);
    let (len, workspace) = match op.element_size() {
        element @ ..=PARTIAL_BYTES => {
            let kept = team.workspace.get_or_init(|| allocate(PARTIAL_BYTES));
            (PARTIAL_BYTES - PARTIAL_BYTES % element, kept)
        }
        element => (element, &allocate(element)),
    };
    for offset in (0..out.len()).step_by(len) {
        let tree = Tree {
            split,
            operand: |rank| clipped(&operand(rank), offset, len),
            workspace,
            op,
        };
        tree.combine(0..ranks, &clipped(out, offset, len), 0);
    }
}

struct Tree<'a, F, S> {
    split: S,
    operand: F,
    workspace: &'a Buffer,
    op: &'a Reduction,
}

impl<F: Fn(usize) -> Buffer, S: Fn(Range<usize>) -> [Range<usize>; 2]> Tree<'_, F, S> {
    /// Reduces the subtree over `ranks`, two or more, into `out`. The first `used` bytes of the
    /// workspace are taken.
    fn combine(&self, ranks: Range<usize>, out: &Buffer, used: usize) {
        let [lower, upper] = (self.split)(ranks);
        // The right operand is built in `out`, which is where a user's function wants it.
        let right = if upper.len() == 1 {
            &(self.operand)(upper.start)
        } else {
            self.combine(upper, out, used);
            out
        };
        let left = if lower.len() == 1 {
            (self.operand)(lower.start)
        } else {
            let partial = self.workspace.slice(used, out.len());
            self.combine(lower, &partial, used + out.len());
            partial
        };
        self.op.combine(&left, right, out);
    }
}
