//! A rail: one connection of a link, and the work requests that are outstanding on it.
//!
//! Requests complete in order. One is signaled each time that a quarter of the send queue has been
//! used, so whenever the queue is full a completion is on its way.

use std::collections::VecDeque;

use super::super::Connection;
use super::super::ffi::{self, SendWr, Sge};
use super::super::shared_queues::SEND_QUEUE;
use super::LinkId;
use super::link::Segment;
use super::resources::Resources;
use super::transfer::Piece;

const SIGNALS_PER_QUEUE: usize = 4;

#[derive(Clone, Copy)]
pub struct RailId {
    pub link: LinkId,
    pub index: usize,
}

/// A request, with what it keeps until it completes.
pub enum Work {
    Segment(Segment),
    Status,
    Piece(Box<Piece>),
}

pub struct Rail {
    pub id: RailId,
    /// Its place in [`Resources::devices`].
    pub device: usize,
    pub connection: Connection,
    /// Oldest first.
    outstanding: VecDeque<Work>,
    /// The requests before those.
    completed: u64,
    unsignaled: usize,
    /// The bytes of the pieces among them.
    pub load: usize,
    pub is_dead: bool,
}

impl Rail {
    pub fn new(id: RailId, device: usize, connection: Connection) -> Self {
        Self {
            id,
            device,
            connection,
            outstanding: VecDeque::new(),
            completed: 0,
            unsignaled: 0,
            load: 0,
            is_dead: false,
        }
    }

    #[inline(always)]
    pub fn has_room(&self, resources: &Resources) -> bool {
        self.outstanding.len() < self.connection.pair.depth
            && resources.devices[self.device].room > 0
    }

    /// There must be [room](Rail::has_room).
    ///
    /// # Safety
    /// `work` keeps the memory of `sge` as it is.
    #[inline(always)]
    pub unsafe fn post(
        &mut self,
        work: Work,
        (request, sge): (&mut SendWr, Sge),
        resources: &mut Resources,
    ) {
        self.outstanding.push_back(work);
        self.unsignaled += 1;
        request.wr_id = SEND_QUEUE | (self.completed + self.outstanding.len() as u64);
        if resources.count_request(self.device)
            || self.unsignaled * SIGNALS_PER_QUEUE >= self.connection.pair.depth
            || request.send_flags & ffi::SEND_SIGNALED != 0
        {
            request.send_flags |= ffi::SEND_SIGNALED;
            self.unsignaled = 0;
        }
        // SAFETY: `work` is kept until its request has completed, or the queue pair has been stopped.
        if let Err(reason) = unsafe { self.connection.pair.post(request, sge) } {
            self.refuse_more(reason, resources);
        }
    }

    /// A later request that passed would seem to complete the one that was refused.
    #[cold]
    fn refuse_more(&mut self, reason: String, resources: &mut Resources) {
        self.connection.pair.depth = 0;
        resources.failures.push((self.id, Some(reason)));
    }

    /// The oldest request, if it is among the first `position` ever posted.
    #[inline]
    pub fn take_completed(&mut self, position: u64, resources: &mut Resources) -> Option<Work> {
        if self.completed >= position {
            return None;
        }
        let work = self.outstanding.pop_front()?;
        self.completed += 1;
        resources.devices[self.device].room += 1;
        if let Work::Piece(piece) = &work {
            self.load -= piece.len();
        }
        Some(work)
    }

    /// Stops the queue pair, and gives the requests that are not known to have completed.
    ///
    /// The pair is not destroyed, since some drivers would then discard the completions of segments
    /// that it has received and acknowledged.
    pub fn stop(&mut self, resources: &mut Resources) -> VecDeque<Work> {
        self.connection.pair.stop();
        self.is_dead = true;
        resources.devices[self.device].room += self.outstanding.len();
        std::mem::take(&mut self.outstanding)
    }
}
