//! `Piece`: some of the packed bytes of an array of a type, at the displacements where they lie.
//!
//! A file access is a piece of the view, and a collective one is cut into further pieces by offset.
//! Everything here works on the compiled form, in time independent of the loops' counts.

use std::ops::Range;

use super::layout::{Shape, overlapping, step};
use super::type_map::{Bounds, fit};
use super::{Buffer, Datatype, Layout, Predefined, Recipe, Signature, TypeMap};

#[derive(Clone, Debug)]
pub struct Piece {
    pub(super) layout: Layout,
    outline: Outline,
}

#[derive(Clone, Debug)]
struct Outline {
    span: Range<isize>,
    runs: usize,
    ascending: bool,
}

impl Outline {
    fn of(layout: &Layout) -> Self {
        let run = |start: isize, len: usize| Self {
            span: start..start + len as isize,
            runs: 1,
            ascending: true,
        };
        let inner = match &layout.shape {
            Shape::Run => Some(run(0, layout.size)),
            Shape::Loop { stride, body } => {
                let (count, one) = (layout.size / body.size, Self::of(body));
                let last = step(0, count - 1, *stride);
                Some(Self {
                    span: one.span.start + last.min(0)..one.span.end + last.max(0),
                    runs: one.runs * count,
                    ascending: one.ascending && *stride >= one.span.len() as isize,
                })
            }
            Shape::Runs(runs) => {
                let mut packed = 0;
                let len = |end: usize| end - std::mem::replace(&mut packed, end);
                let lens = runs.iter().map(|entry| entry.packed_end).map(len);
                runs.iter()
                    .zip(lens)
                    .map(|(entry, len)| run(entry.item, len))
                    .reduce(Self::then)
            }
            Shape::List(parts) => parts
                .iter()
                .map(|part| Self::of(&part.item))
                .reduce(Self::then),
        };
        let inner = inner.unwrap_or(run(0, 0));
        Self {
            span: inner.span.start + layout.start..inner.span.end + layout.start,
            ..inner
        }
    }

    fn then(self, next: Self) -> Self {
        Self {
            ascending: self.ascending && next.ascending && self.span.end <= next.span.start,
            span: self.span.start.min(next.span.start)..self.span.end.max(next.span.end),
            runs: self.runs + next.runs,
        }
    }
}

impl Layout {
    fn cut(&self, skip: usize, len: usize) -> Self {
        if len == 0 {
            return Self::run(0);
        } else if len == self.size {
            return self.clone();
        }
        let mut parts = Vec::new();
        let mut push =
            |part: Self, at: isize| Self::push(&mut parts, part.shifted(at).shifted(self.start));
        match &self.shape {
            Shape::Run => return Self::run(len).shifted(self.start + skip as isize),
            Shape::Loop { stride, body } => {
                let (first, inside) = (skip / body.size, skip % body.size);
                let head = len.min((body.size - inside) % body.size);
                let (next, whole) = (skip.div_ceil(body.size), (len - head) / body.size);
                push(body.cut(inside, head), step(0, first, *stride));
                push(body.repeated(whole, *stride), step(0, next, *stride));
                push(
                    body.cut(0, (len - head) % body.size),
                    step(0, next + whole, *stride),
                );
            }
            Shape::Runs(runs) => overlapping(runs, skip, len, |at, skip, len| {
                push(Self::run(len), at + skip as isize)
            }),
            Shape::List(list) => overlapping(list, skip, len, |part, skip, len| {
                push(part.cut(skip, len), 0)
            }),
        }
        Self::list(parts)
    }
}

impl TypeMap {
    /// The packed bytes `skip..skip + len` of an array that starts at `origin`, or `None` if their
    /// displacements would overflow.
    pub fn piece(&self, origin: isize, skip: usize, len: usize) -> Option<Piece> {
        if len == 0 {
            return Some(Piece::empty());
        }
        let (tiled, end) = (self.tiled(), skip.checked_add(len)?);
        if end > tiled.size {
            return None;
        }
        let span = self.span(end.div_ceil(self.size())).ok()?;
        fit(span.end as i128 - span.start as i128).ok()?;
        origin
            .checked_add(span.start)
            .and(origin.checked_add(span.end))?;
        Some(Piece::new(tiled.cut(skip, len).shifted(origin)))
    }
}

impl Piece {
    pub(super) fn new(layout: Layout) -> Self {
        Self {
            outline: Outline::of(&layout),
            layout,
        }
    }

    pub fn empty() -> Self {
        Self::new(Layout::run(0))
    }

    /// In packed bytes.
    pub fn len(&self) -> usize {
        self.layout.size
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// From the lowest byte to the end of the highest.
    pub fn span(&self) -> Range<isize> {
        self.outline.span.clone()
    }

    /// How many runs a walk visits.
    pub fn runs(&self) -> usize {
        self.outline.runs
    }

    /// Whether each byte lies after the one before it.
    pub fn is_ascending(&self) -> bool {
        self.outline.ascending
    }

    pub fn slice(&self, packed: Range<usize>) -> Self {
        assert!(packed.end <= self.len());
        Self::new(self.layout.cut(packed.start, packed.len()))
    }

    /// How many bytes of an ascending piece lie before `limit`.
    pub fn bytes_before(&self, limit: isize) -> usize {
        if limit >= self.outline.span.end {
            return self.len();
        }
        let (mut low, mut high) = (
            0,
            if limit > self.outline.span.start {
                self.len()
            } else {
                0
            },
        );
        while low < high {
            let middle = low.midpoint(high);
            if self.layout.locate(middle) < limit {
                low = middle + 1
            } else {
                high = middle
            }
        }
        low
    }

    /// This piece's bytes in `image`, a contiguous buffer that stands for the displacements from
    /// `origin` on, and must span the piece.
    pub fn within(&self, image: &Buffer, origin: isize) -> Buffer {
        let map = TypeMap {
            layout: self.layout.clone(),
            signature: Signature::of(Predefined::Byte, self.len()),
            bounds: Bounds {
                data: Some((self.span().start, self.span().end)),
                ..Bounds::NONE
            },
        };
        let datatype = Datatype::from_map(map, Recipe::Received);
        image
            .overlay(-origin, 1, &datatype)
            .expect("the image spans the piece")
    }
}
