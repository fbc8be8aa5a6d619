//! A type signature: the sequence of predefined types in a type map, without their displacements.
//!
//! It is stored run-length encoded, so a type made of one predefined type is two words however it
//! was built. A pair type stays one unit, for `MPI_MINLOC`, but counts as two elements.

use std::rc::Rc;

use super::{Kind, Predefined};

/// `count` copies of `unit`.
#[derive(Clone, Debug)]
pub struct Signature {
    count: usize,
    unit: Unit,
}

#[derive(Clone, Debug)]
enum Unit {
    Basic(Predefined),
    Mixed(Rc<Mixed>),
}

#[derive(Debug)]
struct Mixed {
    parts: Vec<Signature>,
    totals: Totals,
}

/// What is known of a stretch of elements. Two stretches' totals give those of both together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Totals {
    pub bytes: usize,
    pub elements: usize,
    /// Equal for equal sequences of elements, however they were grouped: a polynomial in
    /// `HASH_BASE` whose coefficients are the elements.
    pub hash: u64,
    /// `HASH_BASE` to the power `elements`.
    shift: u64,
}

const HASH_BASE: u64 = 0x9e37_79b9_7f4a_7c15;

impl Totals {
    const NONE: Self = Self {
        bytes: 0,
        elements: 0,
        hash: 0,
        shift: 1,
    };

    fn of(basic: Predefined) -> Self {
        match basic.kind() {
            Kind::Pair(value, index) => Self::of(value).then(Self::of(index)),
            _ => Self {
                bytes: basic.size(),
                elements: 1,
                hash: basic as u64 + 1,
                shift: HASH_BASE,
            },
        }
    }

    fn then(self, next: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_add(next.bytes),
            elements: self.elements.saturating_add(next.elements),
            hash: self.hash.wrapping_mul(next.shift).wrapping_add(next.hash),
            shift: self.shift.wrapping_mul(next.shift),
        }
    }

    fn times(self, count: usize) -> Self {
        if count == 0 {
            return Self::NONE;
        }
        let half = self.times(count / 2);
        half.then(half)
            .then(if count % 2 == 1 { self } else { Self::NONE })
    }
}

impl Unit {
    fn totals(&self) -> Totals {
        match self {
            Self::Basic(basic) => Totals::of(*basic),
            Self::Mixed(mixed) => mixed.totals,
        }
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Basic(a), Self::Basic(b)) => a == b,
            (Self::Mixed(a), Self::Mixed(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// The longest stretch of at most `copies` units whose `measure` is at most `limit`.
    fn prefix(&self, copies: usize, limit: usize, measure: fn(&Totals) -> usize) -> Totals {
        let one = self.totals();
        let whole = copies.min(limit / measure(&one));
        let mut found = one.times(whole);
        if whole == copies {
            return found;
        }
        let mut extend = |unit: &Unit, copies| {
            let part = unit.prefix(copies, limit - measure(&found), measure);
            found = found.then(part);
            part.elements == unit.totals().elements * copies
        };
        match self {
            Self::Mixed(mixed) => {
                _ = mixed
                    .parts
                    .iter()
                    .all(|part| extend(&part.unit, part.count))
            }
            Self::Basic(basic) => {
                if let Kind::Pair(value, _) = basic.kind() {
                    extend(&Self::Basic(value), 1);
                }
            }
        }
        found
    }
}

impl Signature {
    pub(super) const EMPTY: Self = Self::of(Predefined::Byte, 0);

    pub(super) const fn of(basic: Predefined, count: usize) -> Self {
        Self {
            count,
            unit: Unit::Basic(basic),
        }
    }

    pub(super) fn repeated(&self, count: usize) -> Self {
        Self {
            count: self.count * count,
            unit: self.unit.clone(),
        }
    }

    /// Appends `next` to a list that [`Signature::list`] will finish.
    pub(super) fn push(parts: &mut Vec<Signature>, next: Signature) {
        match parts.last_mut() {
            _ if next.count == 0 => {}
            Some(last) if last.unit.is(&next.unit) => last.count += next.count,
            _ => parts.push(next),
        }
    }

    pub(super) fn list(mut parts: Vec<Signature>) -> Self {
        if parts.len() < 2 {
            return parts.pop().unwrap_or(Self::EMPTY);
        }
        let totals = parts
            .iter()
            .fold(Totals::NONE, |sum, part| sum.then(part.totals()));
        Self {
            count: 1,
            unit: Unit::Mixed(Rc::new(Mixed { parts, totals })),
        }
    }

    /// The predefined type of every element, if they all have the same.
    #[inline]
    pub fn uniform(&self) -> Option<Predefined> {
        match self.unit {
            Unit::Basic(basic) => Some(basic),
            Unit::Mixed(_) => None,
        }
    }

    pub fn totals(&self) -> Totals {
        self.unit.totals().times(self.count)
    }

    /// The whole elements in the first `bytes` packed bytes of an array of this type.
    pub fn first_bytes(&self, bytes: usize) -> Totals {
        self.prefix(bytes, |totals| totals.bytes)
    }

    /// The first `elements` elements of an array of this type.
    pub fn first_elements(&self, elements: usize) -> Totals {
        self.prefix(elements, |totals| totals.elements)
    }

    fn prefix(&self, limit: usize, measure: fn(&Totals) -> usize) -> Totals {
        let copies = if self.count == 0 { 0 } else { usize::MAX };
        self.unit.prefix(copies, limit, measure)
    }

    /// Calls `visit` with each run of equal elements in `copies` copies. Pairs are taken apart.
    pub fn for_each_run(&self, copies: usize, visit: &mut impl FnMut(Predefined, usize)) {
        let count = self.count * copies;
        match &self.unit {
            Unit::Basic(basic) => match basic.kind() {
                Kind::Pair(value, index) => (0..count).for_each(|_| {
                    visit(value, 1);
                    visit(index, 1);
                }),
                _ => visit(*basic, count),
            },
            Unit::Mixed(mixed) => (0..count).for_each(|_| {
                mixed
                    .parts
                    .iter()
                    .for_each(|part| part.for_each_run(1, visit));
            }),
        }
    }

    /// The sum of `weight` over the elements, in time independent of the counts.
    pub(super) fn sum(&self, weight: fn(Predefined) -> usize) -> usize {
        self.count
            * match &self.unit {
                Unit::Basic(basic) => weight(*basic),
                Unit::Mixed(mixed) => mixed.parts.iter().map(|part| part.sum(weight)).sum(),
            }
    }
}
