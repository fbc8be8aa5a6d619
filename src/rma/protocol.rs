//! The active messages of a window. A target carries out each origin's commands in the order sent.

use serde::{Deserialize, Serialize};

use super::lock_state::LockType;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::objects::comm::{Comm, ContextOffset};
use crate::progress::SendMode;
use crate::pt2pt::Request;
use shimpi_proto::codec;

/// Data up to this size travels inside its command, which still goes as one eager message.
pub const INLINE_BYTES: usize = 4 << 10;
/// Room for the reply to a flush: the message of a refused access, if there was one.
pub const REFUSAL_BYTES: usize = 256;

#[derive(Clone, Copy)]
pub enum Tag {
    Command,
    /// A chunk of what an access sends.
    Data,
    /// A chunk of what an access fetches, which is empty if it was refused, or a flush's reply.
    Reply,
    Posted,
    Completed,
    /// It only makes the connection.
    Greeting,
    /// To an origin: it now holds the lock of this target.
    LockOf(usize),
    /// To a target: its lock is now held for this origin.
    LockFor(usize),
}

impl From<Tag> for u32 {
    fn from(tag: Tag) -> u32 {
        match tag {
            Tag::Command => 0,
            Tag::Data => 1,
            Tag::Reply => 2,
            Tag::Posted => 3,
            Tag::Completed => 4,
            Tag::Greeting => 5,
            Tag::LockOf(target) => 6 + 2 * target as u32,
            Tag::LockFor(origin) => 7 + 2 * origin as u32,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Command {
    /// Holds back the origin's later commands until it has the lock.
    Lock {
        lock_type: LockType,
    },
    Unlock,
    Flush,
    Access {
        header: Header,
    },
}

/// Describes an access to its target.
#[derive(Serialize, Deserialize)]
pub struct Header {
    pub opcode: Opcode,
    pub offset: i64,
    pub count: usize,
    /// The target's datatype, or nothing for contiguous bytes.
    #[serde(with = "serde_bytes")]
    pub datatype: Vec<u8>,
    pub sent_bytes: usize,
    pub fetched_bytes: usize,
    /// What is sent, unless it follows in chunks.
    #[serde(with = "serde_bytes")]
    pub inline: Vec<u8>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Opcode {
    Copy,
    Accumulate { op: u8 },
    CompareAndSwap,
}

impl Command {
    /// A command with no reply need only be done by the next flush, whose write it may so share.
    pub fn send_mode(&self) -> SendMode {
        match self {
            Command::Flush => SendMode::Standard,
            Command::Access { header } if header.fetched_bytes > 0 => SendMode::MayCoalesce,
            Command::Access { .. } | Command::Lock { .. } | Command::Unlock => SendMode::Deferred,
        }
    }

    pub fn encode(&self) -> Buffer {
        /// More than any command's fixed fields take.
        const FIELD_BYTES: usize = 64;
        let variable_bytes = match self {
            Command::Access { header } => header.datatype.len() + header.inline.len(),
            _ => 0,
        };
        let room = Vec::with_capacity(FIELD_BYTES + variable_bytes);
        Buffer::from_vec(codec::encode_onto(room, self))
    }

    pub fn decode(message: &Buffer) -> Result<Self> {
        let command = message.with_bytes(codec::decode);
        command.ok_or_else(|| error!(Intern, "a peer sent a window a malformed command"))
    }
}

pub fn send(comm: &Comm, to: usize, tag: Tag, data: &Buffer, mode: SendMode) -> Request {
    let offset = match tag {
        Tag::Command => ContextOffset::WindowCommand,
        _ => ContextOffset::Window,
    };
    let (to, envelope) = (comm.world_rank_of(to), comm.envelope(offset, tag.into()));
    comm.engine.start_send(to, envelope, data, mode)
}

/// `from` is a rank or [`ANY`](crate::pt2pt::ANY).
pub fn receive(comm: &Comm, from: u32, tag: Tag, buffer: Buffer) -> Request {
    let match_bits = comm.match_bits(ContextOffset::Window, from, tag.into());
    comm.engine.start_receive(match_bits, buffer)
}

/// Sends an empty message, whose tag is all that it says.
pub async fn signal(comm: &Comm, to: usize, tag: Tag) -> Result<()> {
    let send = send(comm, to, tag, &Buffer::empty(), SendMode::Standard);
    comm.engine.pending(send).await.map(drop)
}

pub async fn await_signal(comm: &Comm, from: u32, tag: Tag) -> Result<()> {
    let receive = receive(comm, from, tag, Buffer::empty());
    comm.engine.pending(receive).await.map(drop)
}
