//! What the collectives keep for each communicator, from its first collective call on.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use super::node_map::NodeMap;
use super::series::Series;
use super::signature::Form;
use crate::objects::comm::Comm;
use crate::objects::topology::Neighbours;
use crate::progress::{Engine, WaitQueue};
use crate::transport::PeerId;

pub struct State {
    pub node_map: NodeMap,
    pub neighbours: OnceCell<Rc<Neighbours>>,
    /// The blocking calls, and those that make persistent requests.
    pub blocking: Series,
    /// The standard has one order for all calls, but programs rely on the other MPIs, which let
    /// nonblocking calls cross blocking ones.
    pub nonblocking: Series,
    /// The nonblocking calls that wait for their turn in shared memory, and whether one has it.
    queue: WaitQueue,
    is_turn_taken: Cell<bool>,
    /// The tags of the nonblocking and persistent calls that are under way in shared memory.
    pub in_segments: RefCell<Vec<u32>>,
}

impl State {
    #[inline]
    pub fn of(comm: &Comm) -> Option<&Rc<Self>> {
        comm.collectives.get()?.downcast_ref()
    }

    #[inline]
    pub fn of_or_new(comm: &Comm) -> Rc<Self> {
        let make = || Box::new(Rc::new(Self::new(comm))) as _;
        let state = comm
            .collectives
            .get_or_init(make)
            .downcast_ref::<Rc<Self>>();
        state.expect("only the collectives use this field").clone()
    }

    #[cold]
    fn new(comm: &Comm) -> Self {
        // Only the ranks of one job have collective segments in common.
        let peers = comm.engine.peer_table();
        let host_of = |member| {
            let peer = PeerId(member as u32);
            (peers.host_number(peer), peers.job_of(peer).id)
        };
        Self {
            node_map: NodeMap::new(&comm.group, comm.rank(), host_of),
            neighbours: OnceCell::new(),
            blocking: Series::default(),
            nonblocking: Series::default(),
            queue: WaitQueue::default(),
            is_turn_taken: Cell::new(false),
            in_segments: RefCell::default(),
        }
    }

    /// The calls that share an order with those in this `form`.
    #[inline(always)]
    pub fn series_of(&self, form: Form) -> &Series {
        match form {
            Form::Nonblocking => &self.nonblocking,
            Form::Blocking | Form::Persistent => &self.blocking,
        }
    }

    /// Waits until the tasks that came here before have called [`State::end_turn`].
    pub async fn take_turn(&self, engine: &Engine) {
        let is_free = || (!self.is_turn_taken.replace(true)).then_some(());
        (self
            .queue
            .until(engine, |first| first.and_then(|_| is_free())))
        .await;
    }

    /// Whether no task has the turn, or waits for it.
    #[inline(always)]
    pub fn is_turn_free(&self) -> bool {
        !self.is_turn_taken.get() && self.queue.is_empty()
    }

    pub fn take_free_turn(&self) {
        self.is_turn_taken.set(true);
    }

    pub fn enter_segments(&self, tag: u32) {
        self.in_segments.borrow_mut().push(tag);
    }

    pub fn leave_segments(&self, tag: u32) {
        let mut tags = self.in_segments.borrow_mut();
        let place = tags.iter().position(|&it| it == tag);
        place.map(|place| tags.swap_remove(place));
    }

    pub fn end_turn(&self, engine: &Engine) {
        self.is_turn_taken.set(false);
        self.queue.notify(engine);
    }
}
