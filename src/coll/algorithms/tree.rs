//! The binomial tree, which reaches n ranks in log n rounds.
//!
//! A rank's place is its distance after the root. Each subtree is a run of consecutive places.

use std::ops::Range;

use super::doublings;
use crate::coll::team::Team;

pub struct Binomial {
    root: usize,
    size: usize,
    place: usize,
}

impl Binomial {
    pub fn new(team: Team<'_>, root: usize) -> Self {
        let size = team.size;
        let place = (team.rank + size - root) % size;
        Self { root, size, place }
    }

    fn rank_at(&self, place: usize) -> usize {
        (self.root + place) % self.size
    }

    pub fn parent(&self) -> Option<usize> {
        (self.place != 0).then(|| self.rank_at(self.place & (self.place - 1)))
    }

    /// How many ranks this one's subtree has, itself included.
    pub fn weight(&self) -> usize {
        match self.place {
            0 => self.size,
            place => (1 << place.trailing_zeros()).min(self.size - place),
        }
    }

    /// The ranks of this one's subtree, itself first.
    pub fn subtree(&self) -> impl Iterator<Item = usize> {
        (self.place..self.place + self.weight()).map(|place| self.rank_at(place))
    }

    /// Each child, nearest first, with the part of [`Binomial::subtree`] that is below it.
    pub fn children(&self) -> impl DoubleEndedIterator<Item = (usize, Range<usize>)> {
        doublings(self.weight()).map(|distance| {
            let below = distance..self.weight().min(2 * distance);
            (self.rank_at(self.place + distance), below)
        })
    }
}
