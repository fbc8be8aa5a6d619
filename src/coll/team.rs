//! A team: some of a communicator's ranks, numbered from 0, during one collective call.
//!
//! Sends and receives start when they are made, and are awaited later. All messages of a call have
//! its sequence number as their tag, so calls may overlap, and within a call they match in order.

use std::future::poll_fn;
use std::task::{Poll, ready};

use super::call::Collective;
use super::mismatch;
use super::round::Round;
use super::signature::{Form, Signature};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::objects::comm::ContextOffset;
use crate::objects::group::Group;
use crate::objects::op::Reduction;
use crate::progress::{Pending, SendMode};
use crate::pt2pt::{Completion, Envelope, MatchBits, Request};
use crate::transport::PeerId;

/// A longer message does not come in one record of a ring.
const SHORT_MESSAGE: usize = 2 << 10;

#[derive(Clone, Copy)]
pub struct Team<'a> {
    pub call: &'a Collective,
    pub group: &'a Group,
    /// This process's rank. It means nothing in the remote group of an intercommunicator.
    pub rank: usize,
    pub size: usize,
}

/// Waits for transfers that are all under way.
pub async fn all(transfers: impl IntoIterator<Item: Future<Output = Result<()>>>) -> Result<()> {
    for transfer in transfers {
        transfer.await?;
    }
    Ok(())
}

impl Collective {
    /// The communicator's local group.
    #[inline]
    pub(super) fn team(&self) -> Team<'_> {
        Team::new(self, &self.comm.group, self.comm.rank())
    }

    #[inline]
    fn match_bits(&self, from: PeerId) -> MatchBits {
        MatchBits {
            context: self.comm.id.context(ContextOffset::Collective),
            source: self.comm.source_of(from),
            tag: self.tag,
        }
    }

    #[inline]
    pub(super) fn check_message(
        &self,
        from: PeerId,
        len: usize,
        completion: &Completion,
    ) -> Result<()> {
        let agrees = Signature::of_note(completion.status.note) == self.signature
            && (completion.status.bytes == len || self.accepts_short_messages)
            && completion.error.is_none();
        match agrees {
            true => Ok(()),
            false => Err(mismatch::wrong_message(self, from, len, completion)),
        }
    }
}

impl<'a> Team<'a> {
    #[inline]
    pub fn new(call: &'a Collective, group: &'a Group, rank: usize) -> Self {
        Self {
            call,
            group,
            rank,
            size: group.size(),
        }
    }

    /// The rank that is `distance` further round a ring. `distance` is at most the size.
    #[inline]
    pub fn after(self, distance: usize) -> usize {
        let rank = self.rank + distance;
        rank.checked_sub(self.size).unwrap_or(rank)
    }

    /// The rank that is `distance` back round a ring.
    #[inline]
    pub fn before(self, distance: usize) -> usize {
        self.after(self.size - distance)
    }

    /// Every other rank, starting after this one.
    #[inline]
    pub fn others(self) -> impl Iterator<Item = usize> {
        (1..self.size).map(move |distance| self.after(distance))
    }

    #[inline]
    pub fn world_rank(self, rank: usize) -> PeerId {
        PeerId(self.group.world_rank(rank) as u32)
    }

    #[inline]
    pub fn start_send(self, to: usize, data: &Buffer) -> Request {
        let comm = &self.call.comm;
        // Sources are not ranks in the team, so that teams which share ranks cannot be confused.
        let envelope = Envelope {
            context: comm.id.context(ContextOffset::Collective),
            source: comm.own_source,
            tag: self.call.tag,
            note: (self.call.signature).to_note(self.call.log().rejected().is_some()),
        };
        (comm.engine).start_send(self.world_rank(to), envelope, data, SendMode::Standard)
    }

    #[inline]
    pub fn send(self, to: usize, data: &Buffer) -> impl Future<Output = Result<()>> + use<'a> {
        let send = self.start_send(to, data);
        let mut sending: Pending<'a> = self.call.comm.engine.pending(send);
        poll_fn(move |context| match send {
            Request::DONE => Poll::Ready(Ok(())),
            _ => (sending.poll_completion(context)).map(|it| it.into_result().map(drop)),
        })
    }

    pub fn start_receive(self, from: usize, buffer: &Buffer) -> Request {
        let match_bits = self.call.match_bits(self.world_rank(from));
        (self.call.comm.engine).start_receive(match_bits, buffer.clone())
    }

    /// Fails unless the message is from the same call, and fills `buffer` exactly.
    pub fn receive(
        self,
        from: usize,
        buffer: &Buffer,
    ) -> impl Future<Output = Result<()>> + use<'a> {
        let receive = self.start_receive(from, buffer);
        let (call, from, len) = (self.call, self.world_rank(from), buffer.len());
        let mut receiving: Pending<'a> = call.comm.engine.pending(receive);
        poll_fn(move |context| {
            let completion = ready!(receiving.poll_completion(context));
            Poll::Ready(call.check_message(from, len, &completion))
        })
    }

    /// Receives a short message that is here or about to be, with no request. Returns whether it did.
    pub fn receive_at_once(self, from: usize, buffer: &Buffer) -> Result<bool> {
        let (call, from) = (self.call, self.world_rank(from));
        // It spins a moment, which only a blocking call may do.
        if call.signature.form() != Form::Blocking || buffer.len() > SHORT_MESSAGE {
            return Ok(false);
        }
        match (call.comm.engine).receive_at_once(call.match_bits(from), Some(from), buffer) {
            Some(status) => (call.check_message(from, buffer.len(), &Completion::success(status)))
                .map(|()| true),
            None => Ok(false),
        }
    }

    /// [`Team::receive`] for a rank that has nothing else to start before it waits.
    pub async fn receive_next(self, from: usize, buffer: &Buffer) -> Result<()> {
        match self.receive_at_once(from, buffer)? {
            true => Ok(()),
            false => self.receive(from, buffer).await,
        }
    }

    pub async fn exchange(self, to: usize, out: &Buffer, from: usize, into: &Buffer) -> Result<()> {
        let sending = self.send(to, out);
        self.receive_next(from, into).await?;
        sending.await
    }

    /// Runs a [`Round`].
    pub fn exchange_many(
        self,
        sends: impl IntoIterator<Item = (usize, Buffer)>,
        receives: impl IntoIterator<Item = (usize, Buffer)>,
    ) -> impl Future<Output = Result<()>> {
        Round::start(self, sends, || (), receives).end(self.call)
    }

    /// Sends `out`, if any, to `peer`, and reduces what the peer sends with `own` into `merged`,
    /// the lower rank's operand first. `own` may be `merged`, and `out` may be `own`.
    pub async fn merge(
        self,
        peer: usize,
        out: Option<&Buffer>,
        own: &Buffer,
        merged: &Buffer,
        reduction: &Reduction,
    ) -> Result<()> {
        let theirs = match merged.starts_like(own) {
            true => Buffer::scratch(own.len()),
            false => merged.clone(),
        };
        let sending = out.map(|out| self.send(peer, out));
        self.receive_next(peer, &theirs).await?;
        all(sending).await?;
        if peer < self.rank {
            reduction.combine(&theirs, own, merged);
        } else {
            reduction.combine(own, &theirs, merged);
        }
        Ok(())
    }
}
