//! The compiled form of a type map: where its bytes lie, without their types.
//!
//! A layout is a small tree. Neighbouring runs are joined and nested loops are fused as it is
//! built, and a loop stores no count, so its size does not grow with the data. Every node knows
//! its packed size, so a walk can start at any packed byte and needs no state between chunks.
//!
//! `TypeMap` checks for overflow before it builds a layout. Displacements wrap here only because
//! a loop steps once past its last element.

use std::rc::Rc;

#[derive(Clone, Debug)]
pub struct Layout {
    /// The displacement of the first packed byte. Children's are relative to it.
    pub(super) start: isize,
    pub(super) size: usize,
    pub(super) shape: Shape,
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    /// Bytes with no gap.
    Run,
    /// Copies of `body`, which is not empty and starts at 0.
    Loop {
        stride: isize,
        body: Rc<Layout>,
    },
    /// Irregular runs: a third of the memory of a `List`, and a tighter walk.
    Runs(Rc<[Entry<isize>]>),
    List(Rc<[Entry<Layout>]>),
}

#[derive(Clone, Debug)]
pub(super) struct Entry<T> {
    /// The packed size of this entry and all before it, for binary search.
    pub packed_end: usize,
    pub item: T,
}

/// Receives the pieces of a walk in packed order. No piece is empty.
pub trait Visitor {
    fn run(&mut self, start: isize, len: usize);

    /// `count` runs of `len` bytes, `stride` apart.
    #[inline]
    fn strided(&mut self, start: isize, len: usize, count: usize, stride: isize) {
        for index in 0..count {
            self.run(step(start, index, stride), len);
        }
    }
}

impl<F: FnMut(isize, usize)> Visitor for F {
    #[inline]
    fn run(&mut self, start: isize, len: usize) {
        self(start, len);
    }
}

#[inline]
pub(super) fn step(start: isize, steps: usize, stride: isize) -> isize {
    start.wrapping_add((steps as isize).wrapping_mul(stride))
}

impl Layout {
    pub(super) const fn run(size: usize) -> Self {
        Self {
            start: 0,
            size,
            shape: Shape::Run,
        }
    }

    pub fn is_run(&self) -> bool {
        matches!(self.shape, Shape::Run)
    }

    pub(super) fn shifted(mut self, by: isize) -> Self {
        self.start = self.start.wrapping_add(by);
        self
    }

    pub(super) fn repeated(&self, count: usize, stride: isize) -> Self {
        let size = self.size * count;
        if size == 0 {
            return Self::run(0);
        }
        let shape = match &self.shape {
            shape if count == 1 => shape.clone(),
            Shape::Run if stride == self.size as isize => Shape::Run,
            Shape::Loop {
                stride: inner,
                body,
            } if inner.checked_mul((self.size / body.size) as isize) == Some(stride) => {
                self.shape.clone()
            }
            _ => Shape::Loop {
                stride,
                body: Rc::new(Self {
                    start: 0,
                    ..self.clone()
                }),
            },
        };
        Self {
            start: self.start,
            size,
            shape,
        }
    }

    /// As many copies as can be addressed: the layout of an array, or of a file's view.
    pub(super) fn tiled(&self, extent: isize) -> Self {
        self.repeated(isize::MAX as usize / self.size.max(1), extent)
    }

    /// Appends `next` to a list that [`Layout::list`] will finish.
    pub(super) fn push(parts: &mut Vec<Layout>, next: Layout) {
        match parts.last_mut() {
            _ if next.size == 0 => {}
            Some(last)
                if last.is_run()
                    && next.is_run()
                    && last.start + last.size as isize == next.start =>
            {
                last.size += next.size;
            }
            _ => parts.push(next),
        }
    }

    pub(super) fn list(parts: Vec<Layout>) -> Self {
        let [first, second, ..] = &parts[..] else {
            return parts.into_iter().next().unwrap_or(Self::run(0));
        };
        let (start, stride) = (first.start, second.start - first.start);
        let only_runs = parts.iter().all(Self::is_run);
        let is_step =
            |pair: &[Self]| pair[1].size == first.size && pair[1].start - pair[0].start == stride;
        if only_runs && parts.windows(2).all(is_step) {
            return first.repeated(parts.len(), stride);
        }
        let size = parts.iter().map(|part| part.size).sum();
        let shape = if only_runs {
            Shape::Runs(entries(parts, |part| part.start - start))
        } else {
            Shape::List(entries(parts, |part| part.shifted(start.wrapping_neg())))
        };
        Self { start, size, shape }
    }

    /// Visits `len` packed bytes from the `skip`th on. They must lie within the layout.
    #[inline]
    pub fn walk(&self, skip: usize, len: usize, visitor: &mut impl Visitor) {
        if len > 0 {
            self.walk_from(0, skip, len, visitor);
        }
    }

    fn walk_from(&self, origin: isize, skip: usize, len: usize, visitor: &mut impl Visitor) {
        let start = origin.wrapping_add(self.start);
        match &self.shape {
            Shape::Run => visitor.run(start.wrapping_add_unsigned(skip), len),
            Shape::Loop { stride, body } => body.walk_copies(start, *stride, skip, len, visitor),
            Shape::Runs(runs) => overlapping(runs, skip, len, |run, skip, len| {
                visitor.run(start.wrapping_add(*run).wrapping_add_unsigned(skip), len);
            }),
            Shape::List(parts) => overlapping(parts, skip, len, |part, skip, len| {
                part.walk_from(start, skip, len, visitor);
            }),
        }
    }

    /// Walks a loop over `self`: part of a copy, whole copies, then part of another.
    #[inline]
    fn walk_copies(
        &self,
        start: isize,
        stride: isize,
        skip: usize,
        mut len: usize,
        visitor: &mut impl Visitor,
    ) {
        let mut at = step(start, skip / self.size, stride);
        let inside = skip % self.size;
        if inside > 0 {
            let head = len.min(self.size - inside);
            self.walk_from(at, inside, head, visitor);
            at = at.wrapping_add(stride);
            len -= head;
        }
        let (whole, tail) = (len / self.size, len % self.size);
        match &self.shape {
            _ if whole == 0 => {}
            Shape::Run => visitor.strided(at, self.size, whole, stride),
            // An array of structs, where a call for each struct would cost more than its copy.
            Shape::Runs(runs) => (0..whole).for_each(|index| {
                let (copy, mut packed) = (step(at, index, stride), 0);
                for run in runs.iter() {
                    visitor.run(copy.wrapping_add(run.item), run.packed_end - packed);
                    packed = run.packed_end;
                }
            }),
            _ => (0..whole)
                .for_each(|index| self.walk_from(step(at, index, stride), 0, self.size, visitor)),
        }
        if tail > 0 {
            self.walk_from(step(at, whole, stride), 0, tail, visitor);
        }
    }

    /// The displacement of the packed byte numbered `packed`.
    pub fn locate(&self, packed: usize) -> isize {
        let mut found = 0;
        self.walk(packed, 1, &mut |start, _| found = start);
        found
    }
}

fn entries<T>(parts: Vec<Layout>, item: impl Fn(Layout) -> T) -> Rc<[Entry<T>]> {
    let mut packed_end = 0;
    let entry = |part: Layout| {
        packed_end += part.size;
        Entry {
            packed_end,
            item: item(part),
        }
    };
    parts.into_iter().map(entry).collect()
}

/// Calls `visit` with each entry's share of the packed bytes `skip..skip + len`.
#[inline]
pub(super) fn overlapping<T>(
    entries: &[Entry<T>],
    skip: usize,
    len: usize,
    mut visit: impl FnMut(&T, usize, usize),
) {
    let first = entries.partition_point(|entry| entry.packed_end <= skip);
    let mut inside = skip
        - first
            .checked_sub(1)
            .map_or(0, |before| entries[before].packed_end);
    let (mut at, end) = (skip, skip + len);
    for entry in &entries[first..] {
        visit(&entry.item, inside, entry.packed_end.min(end) - at);
        if entry.packed_end >= end {
            break;
        }
        (at, inside) = (entry.packed_end, 0);
    }
}
