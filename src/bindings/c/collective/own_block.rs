//! The block that a rank sends to itself: the one place where a rank can tell alone that the two
//! sides of a collective differ in size.

use shimpi_spec::Abi;

use super::buffers::{Decoder, Direction};
use crate::bindings::abi::{ABI, MPI_Datatype};
use crate::bindings::c::{Address, Count, Mpi};
use crate::coll::{Blocks, CallKind, LINEAR_RANKS, SHORT_BLOCK};
use crate::datatype::Buffer;
use crate::error::{Class, Error, Result};
use crate::instrument;

/// Whether a block may have room for more than is sent to it, as in a point-to-point receive.
///
/// The standard forbids that, and it leaves part of the result unwritten, so it is an error
/// unless the program was built for an MPI that lets it pass.
#[inline(always)]
pub fn allows_spare_room(mpi: &Mpi, kind: CallKind) -> bool {
    use CallKind::*;
    let is_allowed = match kind {
        Gather | Gatherv | Scatter | Scatterv | Allgather => ABI != Abi::Standard,
        Alltoallv | Alltoallw | Neighbor_allgather | Neighbor_allgatherv | Neighbor_alltoall
        | Neighbor_alltoallv | Neighbor_alltoallw => ABI == Abi::Mpich,
        _ => false,
    };
    is_allowed && !instrument::is_checking(mpi)
}

/// Whether each of a scatter's `peers` knows the size of a block, which with spare room it does not.
/// Only a tree needs that.
#[inline(always)]
pub fn scatter_is_even(mpi: &Mpi, peers: usize) -> bool {
    !allows_spare_room(mpi, CallKind::Scatter) || peers > LINEAR_RANKS
}

impl Decoder<'_> {
    #[inline(always)]
    pub fn allows_spare_room(&self) -> bool {
        allows_spare_room(self.mpi, self.kind)
    }

    /// Checks the bytes that this rank sends to itself against those that it receives from itself.
    #[inline(always)]
    pub fn check_own_block(&self, sent: usize, received: usize) -> Result<()> {
        let fits = sent == received || sent < received && self.allows_spare_room();
        match fits {
            true => Ok(()),
            false => Err(self.own_block_mismatch(sent, received)),
        }
    }

    #[cold]
    fn own_block_mismatch(&self, sent: usize, received: usize) -> Error {
        let [(send_count, send_type), (receive_count, receive_type)] = self.own_amounts();
        let describe = |bytes: usize, count: usize, handle| match self.mpi.datatypes.get(handle) {
            Ok(datatype) => format!("{bytes} bytes ({count} of {datatype})"),
            Err(_) => format!("{bytes} bytes"),
        };
        let is_for_all = |many: usize, one: usize| Some(many) == one.checked_mul(self.comm.size());
        let hint = if send_count == receive_count {
            "; the counts are equal, but the datatypes differ in size"
        } else if send_type == receive_type
            && matches!(
                self.kind,
                CallKind::Gather | CallKind::Scatter | CallKind::Allgather | CallKind::Alltoall
            )
            && (is_for_all(send_count, receive_count) || is_for_all(receive_count, send_count))
        {
            "; both counts are for one rank, not for all together"
        } else {
            ""
        };
        let (class, expects) = match sent > received {
            true => (Class::Truncate, "has room for"),
            false => (Class::Count, "expects"),
        };
        let message = format!(
            "this rank sends itself {}, but {expects} {}{hint}",
            describe(sent, send_count, send_type),
            describe(received, receive_count, receive_type),
        );
        Error::new(class, message)
    }

    /// The data that this rank adds to `blocks`, in a gather or an allgather. Even blocks that have
    /// spare room are cut to its length.
    #[inline]
    pub fn own_contribution(
        &self,
        (address, count, datatype): (Address, impl Count, MPI_Datatype),
        blocks: &mut Blocks,
    ) -> Result<Buffer> {
        if self.is_in_place(address) {
            return Ok(blocks.get(self.comm.rank()));
        }
        let own = self.buffer(Direction::Send, address, count, datatype)?;
        if self.comm.remote.is_none() {
            self.check_own_block(own.len(), blocks.len(self.comm.rank()))?;
            if matches!(blocks, Blocks::Even { len, .. } if *len > own.len()) {
                let used = (0..self.comm.size()).map(|rank| blocks.get(rank).slice(0, own.len()));
                *blocks = Blocks::Uneven(used.collect());
            }
        }
        Ok(own)
    }

    /// Where the root of a scatter receives its own block of `blocks`.
    #[inline]
    pub fn own_destination(
        &self,
        (address, count, datatype): (Address, impl Count, MPI_Datatype),
        blocks: &Blocks,
    ) -> Result<Buffer> {
        if self.is_in_place(address) {
            return Ok(blocks.get(self.comm.rank()));
        }
        let own = self.buffer(Direction::Receive, address, count, datatype)?;
        let (sent, peers) = (blocks.len(self.comm.rank()), self.comm.size());
        // Short blocks that travel together are found by the length that their receivers expect.
        let travel_together = self.kind == CallKind::Scatter
            && own.len() <= SHORT_BLOCK
            && scatter_is_even(self.mpi, peers);
        if travel_together && sent != own.len() {
            return Err(self.own_block_mismatch(sent, own.len()));
        }
        self.check_own_block(sent, own.len())?;
        Ok(own)
    }
}
