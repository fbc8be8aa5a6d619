//! Neighbourhood collectives: one message along each edge of a topology.

use std::rc::Rc;

use super::call::Collective;
use super::round::Round;
use super::state::State;
use crate::datatype::Buffer;
use crate::objects::comm::Comm;
use crate::objects::topology::{Neighbours, Topology};

pub struct Neighbourhood {
    pub neighbours: Rc<Neighbours>,
    is_cartesian: bool,
}

impl Neighbourhood {
    /// That of this rank, if `comm` has a topology.
    #[inline]
    pub fn of(comm: &Comm) -> Option<Self> {
        let topology = comm.topology.as_deref()?;
        let state = State::of_or_new(comm);
        let find = || Rc::new(topology.neighbours(comm.rank()));
        Some(Self {
            neighbours: state.neighbours.get_or_init(find).clone(),
            is_cartesian: matches!(topology, Topology::Cartesian(_)),
        })
    }

    /// How many blocks a call sends, and how many it receives.
    #[inline]
    pub fn degrees(&self) -> (usize, usize) {
        (
            self.neighbours.destinations.len(),
            self.neighbours.sources.len(),
        )
    }

    /// Starts to send `out(k)` to destination k, and to receive `into(k)` from source k.
    #[inline(always)]
    pub fn exchange(
        &self,
        call: &Collective,
        out: impl Fn(usize) -> Buffer,
        into: impl Fn(usize) -> Buffer,
    ) -> Round {
        let Neighbours {
            sources,
            destinations,
        } = &*self.neighbours;
        // Messages between two ranks match in order. In a periodic dimension of one or two ranks,
        // both neighbours are the same rank, which receives from the lower side first. So the
        // block for the upper side is sent first.
        let send_order = (0..destinations.len()).map(|k| k ^ usize::from(self.is_cartesian));
        let sends = send_order.filter_map(|k| Some((destinations[k]?, out(k))));
        let receives = (0..sources.len()).filter_map(|k| Some((sources[k]?, into(k))));
        Round::start(call.team(), sends, || (), receives)
    }
}
