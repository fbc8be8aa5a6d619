//! The origin's side of active-message RMA to one target.
//!
//! Nothing here waits until asked to. Sends and receives that are under way join one queue, so a
//! [`SequenceNumber`] stands for all of them up to that point. So do RDMA puts and gets, each of
//! which goes again as a message if its rail dies.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use super::protocol::{self, Command, Header, INLINE_BYTES, REFUSAL_BYTES, Tag};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::objects::comm::Comm;
use crate::progress::{SendMode, WaitQueue};
use crate::pt2pt::Request;

#[derive(Clone, Copy)]
pub struct SequenceNumber(u64);

enum Purpose {
    Send,
    Fetch,
    Flush { reply: Buffer },
    Rdma(Box<AmAccess>),
}

/// An access, ready to be sent.
pub struct AmAccess {
    pub header: Header,
    pub sent: Buffer,
    pub fetched: Buffer,
    pub chunk_bytes: usize,
}

pub struct AmOrigin {
    target: usize,
    /// Whether the window is dynamic, so that only the target can check an access.
    may_refuse: bool,
    under_way: RefCell<VecDeque<(Request, Purpose)>>,
    /// How many of those are by RDMA.
    rdma_accesses: Cell<usize>,
    finished: Cell<u64>,
    /// Every wait lasts at least up to this number, which covers the accesses that had to go again.
    redone: Cell<u64>,
    /// The tasks of accesses with requests. The oldest transfer wakes the first of them.
    waiters: WaitQueue,
    /// Whether a command has been sent that no expected reply acknowledges.
    needs_flush: Cell<bool>,
    fetch_was_refused: Cell<bool>,
    /// The target's message about the first access that it refused, until a call reports it.
    refusal: Cell<Option<String>>,
}

impl AmOrigin {
    pub fn new(target: usize, may_refuse: bool) -> Self {
        Self {
            target,
            may_refuse,
            under_way: RefCell::default(),
            rdma_accesses: Cell::new(0),
            finished: Cell::new(0),
            redone: Cell::new(0),
            waiters: WaitQueue::default(),
            needs_flush: Cell::new(false),
            fetch_was_refused: Cell::new(false),
            refusal: Cell::new(None),
        }
    }

    pub fn command(&self, comm: &Comm, command: &Command) {
        self.collect_finished(comm);
        self.needs_flush.set(true);
        self.send_command(comm, command);
    }

    pub fn access(&self, comm: &Comm, access: AmAccess) {
        let AmAccess {
            mut header,
            sent,
            fetched,
            chunk_bytes,
        } = access;
        let is_inline = sent.len() <= INLINE_BYTES;
        if is_inline {
            header.inline = sent.to_vec();
        }
        self.command(comm, &Command::Access { header });
        if !is_inline {
            (sent.chunks(chunk_bytes))
                .for_each(|chunk| self.send(comm, Tag::Data, &chunk, SendMode::Standard));
        }
        let chunks = sent.len().max(fetched.len()).div_ceil(chunk_bytes);
        for (index, chunk) in fetched.chunks(chunk_bytes).enumerate() {
            self.fetch(comm, chunk, index + 1 == chunks);
        }
    }

    /// Queues the `request` that does `access` by RDMA.
    pub fn follow_rdma(&self, request: Request, access: AmAccess) {
        self.rdma_accesses.update(|count| count + 1);
        let purpose = Purpose::Rdma(Box::new(access));
        self.under_way.borrow_mut().push_back((request, purpose));
    }

    fn send_command(&self, comm: &Comm, command: &Command) {
        self.send(comm, Tag::Command, &command.encode(), command.send_mode());
    }

    fn send(&self, comm: &Comm, tag: Tag, data: &Buffer, mode: SendMode) {
        match protocol::send(comm, self.target, tag, data, mode) {
            Request::DONE => {}
            send => self.under_way.borrow_mut().push_back((send, Purpose::Send)),
        }
    }

    /// Receives the next chunk that the latest command fetches. The last one also acknowledges
    /// all commands so far.
    fn fetch(&self, comm: &Comm, into: Buffer, is_last: bool) {
        self.expect_reply(comm, into, Purpose::Fetch);
        self.needs_flush.set(self.may_refuse || !is_last);
    }

    /// Whether the target is known to have carried out every command.
    pub fn is_idle(&self, comm: &Comm) -> bool {
        self.collect_finished(comm);
        !self.needs_flush.get() && self.under_way.borrow().len() == self.rdma_accesses.get()
    }

    /// Once the queue has finished up to this number, the origin may reuse its buffers.
    pub fn latest(&self) -> SequenceNumber {
        SequenceNumber(self.finished.get() + self.under_way.borrow().len() as u64)
    }

    /// Once the queue has finished up to the result, the target has carried out every command.
    pub fn start_flush(&self, comm: &Comm) -> SequenceNumber {
        if self.needs_flush.get() {
            let reply = Buffer::scratch(REFUSAL_BYTES);
            self.expect_reply(comm, reply.clone(), Purpose::Flush { reply });
            self.send_command(comm, &Command::Flush);
            self.needs_flush.set(false);
        }
        self.latest()
    }

    /// Blocks until the target has carried out every command.
    #[inline(never)]
    pub fn flush(&self, comm: &Comm) -> Result<()> {
        comm.engine
            .block_on(self.wait_until(comm, self.start_flush(comm)))
    }

    /// Waits until the target has carried out every command. A refusal is kept for a later call.
    pub async fn settle(&self, comm: &Comm) {
        self.finished_up_to(comm, self.start_flush(comm)).await;
    }

    fn finished_up_to(
        &self,
        comm: &Comm,
        SequenceNumber(count): SequenceNumber,
    ) -> impl Future<Output = ()> {
        self.waiters.until(&comm.engine, move |first_waiter| {
            self.collect_finished(comm);
            if self.finished.get() >= count.max(self.redone.get()) {
                return Some(());
            }
            let (oldest, _) = self.under_way.borrow()[0];
            comm.engine.wake_task_when_done(oldest, first_waiter?);
            None
        })
    }

    /// Waits for the queue to finish up to `number`, and fails if the target has refused an access.
    pub async fn wait_until(&self, comm: &Comm, number: SequenceNumber) -> Result<()> {
        self.finished_up_to(comm, number).await;
        if self.fetch_was_refused.take() {
            self.settle(comm).await;
        }
        match self.refusal.take() {
            None => Ok(()),
            Some(reason) => Err(error!(RmaRange, "an earlier call was refused: {reason}")),
        }
    }

    fn expect_reply(&self, comm: &Comm, into: Buffer, purpose: Purpose) {
        let receive = protocol::receive(comm, self.target as u32, Tag::Reply, into);
        self.under_way.borrow_mut().push_back((receive, purpose));
    }

    fn collect_finished(&self, comm: &Comm) {
        let (mut under_way, mut failed) = (self.under_way.borrow_mut(), Vec::new());
        while let Some(&(request, _)) = under_way.front()
            && let Some(completion) = comm.engine.collect(request)
            && let Some((_, purpose)) = under_way.pop_front()
        {
            match (purpose, completion.status.bytes) {
                (Purpose::Fetch, 0) => self.fetch_was_refused.set(true),
                (Purpose::Flush { reply }, bytes @ 1..) => {
                    let reason = String::from_utf8_lossy(&reply.slice(0, bytes).to_vec()).into();
                    self.refusal.set(self.refusal.take().or(Some(reason)));
                }
                (Purpose::Rdma(access), _) => {
                    self.rdma_accesses.update(|count| count - 1);
                    failed.extend(completion.status.is_cancelled().then_some(*access));
                }
                _ => {}
            }
            self.finished.set(self.finished.get() + 1);
            comm.engine.note_activity();
        }
        drop(under_way);
        if !failed.is_empty() {
            failed
                .into_iter()
                .for_each(|access| self.access(comm, access));
            self.redone.set(self.start_flush(comm).0);
        }
    }
}
