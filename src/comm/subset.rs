//! Constructors that only the new members call. They share no communicator yet, so they cannot use
//! collectives, and a tag keeps one construction's messages from another's.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

use super::bridge::check_disjoint;
use super::{check_subset, decode, derive, encode, mint_id};
use crate::codec::Wire;
use crate::datatype::Buffer;
use crate::engine::{Context, Engine, Envelope, Pattern, Pending, SendMode, until};
use crate::error::Result;
use crate::model::comm::{Comm, CommId, Lane};
use crate::model::group::Group;
use crate::transport::WorldRank;

/// The messages of one construction. Its ranks are world ranks.
pub(super) struct Meeting<'a> {
    engine: &'a Engine,
    context: Context,
    tag: u32,
}

impl<'a> Meeting<'a> {
    pub fn on(comm: &'a Comm, tag: u32) -> Self {
        Self {
            engine: &comm.engine,
            context: comm.id.context(Lane::Construction),
            tag,
        }
    }

    /// `MPI_COMM_SELF` has no peers, so its context is free for meetings that have no parent.
    fn named(engine: &'a Engine, name: &[u8]) -> Self {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(name);
        Self {
            engine,
            context: CommId::SELF.context(Lane::Construction),
            tag: hash as u32 >> 1,
        }
    }

    fn send(&self, to: usize, value: &impl Wire) -> Pending<'a> {
        let envelope = Envelope {
            context: self.context,
            source: self.engine.rank().0,
            tag: self.tag,
            note: 0,
        };
        let (to, data) = (WorldRank(to as u32), Buffer::from_vec(encode(value)));
        let send = self
            .engine
            .start_send(to, envelope, &data, SendMode::Standard);
        self.engine.pending(send)
    }

    async fn receive<T: Wire>(&self, from: usize) -> Result<T> {
        let pattern = Pattern {
            context: self.context,
            source: from as u32,
            tag: self.tag,
        };
        let message = until(|| self.engine.claim(&pattern)).await;
        let bytes = Buffer::scratch(message.length());
        let receive = self.engine.start_receive_of(message, bytes.clone());
        self.engine.pending(receive).await?;
        decode(&bytes.to_vec())
    }

    pub async fn trade<T: Wire>(&self, other: usize, ours: &T) -> Result<T> {
        let send = self.send(other, ours);
        let theirs = self.receive(other).await?;
        send.await?;
        Ok(theirs)
    }

    /// Passes the `root`'s id down a binary tree of `group`, in which this process has `rank`.
    async fn spread(&self, group: &Group, rank: usize, root: usize, id: CommId) -> Result<CommId> {
        let size = group.size();
        let member_at = |place: usize| group.world_rank((root + place) % size);
        let place = (rank + size - root) % size;
        let id = match place {
            0 => id.0,
            _ => self.receive(member_at((place - 1) / 2)).await?,
        };
        for child in (2 * place + 1..size).take(2) {
            self.send(member_at(child), &id).await?;
        }
        Ok(CommId(id))
    }

    /// `None` if this process is not in `group`.
    async fn agree_on_id(&self, group: &Group) -> Result<Option<CommId>> {
        match group.rank_of(self.engine.rank().index()) {
            Some(rank) => Ok(Some(
                self.spread(group, rank, 0, mint_id(self.engine)).await?,
            )),
            None => Ok(None),
        }
    }
}

pub async fn create_group(parent: &Comm, group: Rc<Group>, tag: u32) -> Result<Option<Comm>> {
    check_subset(&group, parent)?;
    let id = Meeting::on(parent, tag).agree_on_id(&group).await?;
    Ok(id.map(|id| derive(parent, id, group, None)))
}

pub async fn create_from_group(
    engine: &Rc<Engine>,
    group: Rc<Group>,
    name: &[u8],
) -> Result<Option<Comm>> {
    let id = Meeting::named(engine, name).agree_on_id(&group).await?;
    Ok(id.map(|id| Comm::new(engine.clone(), id, group, None)))
}

/// Each group comes with the rank of its leader.
pub async fn create_from_groups(
    engine: &Rc<Engine>,
    (local, leader): (Rc<Group>, usize),
    (remote, remote_leader): (Rc<Group>, usize),
    name: &[u8],
) -> Result<Comm> {
    check_disjoint(&local, &remote)?;
    let Some(rank) = local.rank_of(engine.rank().index()) else {
        return Err(error!(Group, "local_group must hold the calling process"));
    };
    let meeting = Meeting::named(engine, name);
    let mut id = mint_id(engine).0;
    if rank == leader {
        id = id.max(meeting.trade(remote.world_rank(remote_leader), &id).await?);
    }
    let id = meeting.spread(&local, rank, leader, CommId(id)).await?;
    Ok(Comm::new(engine.clone(), id, local, Some(remote)))
}
