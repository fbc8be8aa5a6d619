//! The target's side of active-message RMA. It advances during any MPI call, and on the progress
//! thread while the program computes.
//!
//! A handler takes commands as they arrive, so an idle window costs nothing. An origin with commands
//! has a task that carries them out in order, so an origin that waits for the lock, or is slow to
//! send, holds up no other.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::collections::hash_map::{Entry, HashMap};
use std::rc::Rc;

use super::lock;
use super::lock_state::LockRequest;
use super::memory::{DirectTarget, TargetAction, TargetData, chunk};
use super::protocol::{self, Command, Header, Opcode, REFUSAL_BYTES, Tag};
use crate::control::fail;
use crate::datatype::{Buffer, Datatype, PredefinedOp};
use crate::error::Result;
use crate::objects::comm::{Comm, ContextOffset};
use crate::objects::op::Op;
use crate::progress::SendMode;
use crate::pt2pt::Message;

pub struct AmTarget {
    comm: Rc<Comm>,
    own: DirectTarget,
    /// The commands that wait behind the one under way, for each origin that has a task.
    backlogs: RefCell<HashMap<usize, VecDeque<Message>>>,
    /// The first access of each origin that was out of range since its last flush.
    refusals: RefCell<HashMap<usize, String>>,
}

impl AmTarget {
    /// Serves `own` until [`AmTarget::stop`].
    pub fn start(comm: &Rc<Comm>, own: DirectTarget) {
        let server = Rc::new(Self {
            comm: comm.clone(),
            own,
            backlogs: RefCell::default(),
            refusals: RefCell::default(),
        });
        let commands = comm.id.context(ContextOffset::WindowCommand);
        comm.engine
            .set_handler(commands, move |command| server.accept(command));
    }

    /// Every origin must have had the reply to its last command.
    pub fn stop(comm: &Comm) {
        let commands = comm.id.context(ContextOffset::WindowCommand);
        comm.engine.remove_handler(commands);
    }

    fn accept(self: &Rc<Self>, command: Message) {
        let origin = command.envelope.source as usize;
        match self.backlogs.borrow_mut().entry(origin) {
            Entry::Occupied(mut backlog) => return backlog.get_mut().push_back(command),
            Entry::Vacant(idle) => idle.insert(VecDeque::new()),
        };
        let task = self.clone().execute_in_order(origin, command);
        self.comm.engine.spawn_detached(task);
    }

    async fn execute_in_order(self: Rc<Self>, origin: usize, first: Message) {
        let mut next = Some(first);
        while let Some(message) = next {
            if let Err(error) = self.execute(origin, message).await {
                // There is no call to return this from, and the origin would wait for ever.
                fail(
                    1,
                    format!("while serving a window to its rank {origin}: {error}"),
                );
            }
            let mut backlogs = self.backlogs.borrow_mut();
            next = backlogs.get_mut(&origin).and_then(VecDeque::pop_front);
        }
        self.backlogs.borrow_mut().remove(&origin);
    }

    async fn execute(&self, origin: usize, message: Message) -> Result<()> {
        let (comm, locks) = (&self.comm, &self.own.locks);
        let encoded = Buffer::scratch(message.length());
        let receive = comm.engine.start_receive_of(message, encoded.clone());
        comm.engine.pending(receive).await?;
        match Command::decode(&encoded)? {
            Command::Lock { lock_type } => {
                let request = LockRequest {
                    origin,
                    lock_type,
                    is_by_proxy: true,
                };
                match locks.request(request) {
                    true => Ok(()),
                    false => lock::await_grant(comm, comm.rank(), request).await,
                }
            }
            Command::Unlock => lock::hand_on(comm, comm.rank(), locks.release()).await,
            Command::Flush => {
                let refusal = self.refusals.borrow_mut().remove(&origin);
                let reason = Buffer::from_vec(refusal.unwrap_or_default().into());
                self.reply(origin, &chunk(&reason, 0, REFUSAL_BYTES)).await
            }
            Command::Access { header } => self.access(origin, header).await,
        }
    }

    async fn access(&self, origin: usize, header: Header) -> Result<()> {
        let datatype;
        let data = if header.datatype.is_empty() {
            TargetData::Bytes(header.count)
        } else {
            datatype = Datatype::decode(&mut &header.datatype[..])?;
            TargetData::Elements(header.count, &datatype)
        };
        let action = match header.opcode {
            Opcode::Copy => TargetAction::Copy,
            Opcode::CompareAndSwap => TargetAction::CompareAndSwap,
            Opcode::Accumulate { op } => {
                let op = Op::Predefined(PredefinedOp::ALL[usize::from(op)]);
                TargetAction::Accumulate(op.bind_accumulate(data.datatype())?)
            }
        };
        let (rank, offset) = (self.comm.rank(), header.offset as isize);
        let located = self.own.memory.locate(rank, offset, data);
        if let Err(refusal) = &located {
            let mut refusals = self.refusals.borrow_mut();
            refusals.entry(origin).or_insert(refusal.to_string());
        }

        let step = action.chunk_bytes();
        let mut inline = (!header.inline.is_empty()).then(|| Buffer::from_vec(header.inline));
        for start in (0..header.sent_bytes.max(header.fetched_bytes)).step_by(step) {
            let [sent_bytes, fetched_bytes] = [header.sent_bytes, header.fetched_bytes]
                .map(|bytes| bytes.saturating_sub(start).min(step));
            let target = located.as_ref().ok().map(|all| chunk(all, start, step));
            // Puts and gets go straight between the window and the transport.
            let in_place = target
                .as_ref()
                .filter(|_| matches!(action, TargetAction::Copy));
            let buffer_for = |bytes| match (in_place, bytes) {
                (_, 0) => Buffer::empty(),
                (Some(target), _) => target.slice(0, bytes),
                (None, _) => Buffer::scratch(bytes),
            };
            let sent = match inline.take() {
                Some(sent) => sent,
                None => self.receive_data(origin, buffer_for(sent_bytes)).await?,
            };
            let fetched = buffer_for(target.as_ref().map_or(0, |_| fetched_bytes));
            if let Some(target) = &target
                && !sent.starts_like(target)
                && !fetched.starts_like(target)
            {
                action.perform(&self.own.locks, target, &sent, &fetched);
            }
            if fetched_bytes > 0 {
                self.reply(origin, &fetched).await?;
            }
        }
        Ok(())
    }

    async fn receive_data(&self, origin: usize, into: Buffer) -> Result<Buffer> {
        if !into.is_empty() {
            let receive = protocol::receive(&self.comm, origin as u32, Tag::Data, into.clone());
            self.comm.engine.pending(receive).await?;
        }
        Ok(into)
    }

    async fn reply(&self, origin: usize, data: &Buffer) -> Result<()> {
        let send = protocol::send(&self.comm, origin, Tag::Reply, data, SendMode::Standard);
        self.comm.engine.pending(send).await.map(drop)
    }
}
