//! From MPI's usual three arguments, an address, a count and a datatype, to a [`Buffer`].
//!
//! Most messages are arrays of a contiguous datatype that the program has used before. A small
//! cache gives the size of such a type, and then the buffer is only an address and a length.

use std::cell::Cell;
use std::rc::Rc;

use shimpi_spec::Abi;

use super::args::described;
use super::{Address, Count, Mpi};
use crate::bindings::abi::{ABI, Handle, MPI_Comm, MPI_Datatype};
use crate::datatype::{Buffer, Datatype};
use crate::error::Result;
use crate::instrument::{self, Observed};

/// The sizes of committed, contiguous datatypes, each beside the bits of its handle. It stays empty
/// while calls are instrumented or buffers [`described`], so a hit also says that there is nothing
/// to observe.
pub struct ContiguousSizes([Cell<(usize, u32)>; 256]);

impl Default for ContiguousSizes {
    fn default() -> Self {
        Self(std::array::from_fn(Self::vacant).map(Cell::new))
    }
}

impl ContiguousSizes {
    /// An entry that no handle matches, since its bits belong at another position.
    fn vacant(position: usize) -> (usize, u32) {
        (position ^ 1, 0)
    }

    #[inline(always)]
    fn position(handle: MPI_Datatype) -> usize {
        let bits = handle.to_bits();
        usize::from(match ABI {
            // Its predefined handles are addresses, 512 bytes apart.
            Abi::OpenMpi => (bits ^ bits >> 9) as u8,
            _ => bits as u8,
        })
    }

    #[inline(always)]
    fn get(&self, handle: MPI_Datatype) -> Option<u32> {
        let (bits, size) = self.0[Self::position(handle)].get();
        (bits == handle.to_bits()).then_some(size)
    }

    fn note(&self, handle: MPI_Datatype, datatype: &Datatype) {
        // Below 2^31, a size times a 32-bit count is a valid length.
        let size = datatype.contiguous_len(1).filter(|&size| size < 1 << 31);
        if let Some(size) = size.filter(|_| !instrument::is_on() && !described::are_any()) {
            self.0[Self::position(handle)].set((handle.to_bits(), size as u32));
        }
    }

    pub fn clear(&self) {
        for (position, entry) in self.0.iter().enumerate() {
            entry.set(Self::vacant(position));
        }
    }

    fn forget(&self, handle: MPI_Datatype) {
        let position = Self::position(handle);
        self.0[position].set(Self::vacant(position));
    }
}

/// The three arguments, not yet checked.
#[derive(Clone, Copy)]
pub struct BufferArgs {
    buf: Address,
    count: i64,
    pub datatype: MPI_Datatype,
    /// The length in bytes, if the arguments are known to be valid and the data contiguous.
    len: Option<usize>,
}

impl BufferArgs {
    #[inline(always)]
    pub fn new(mpi: &Mpi, buf: Address, count: impl Count, datatype: MPI_Datatype) -> Self {
        let count = count.widen();
        let size = mpi.contiguous_sizes.get(datatype);
        let len = match (size, u32::try_from(count)) {
            (Some(size), Ok(count)) if !buf.may_be_sentinel() => {
                let len = size as usize * count as usize;
                buf.note(buf.pointer().addr(), len);
                Some(len)
            }
            _ => None,
        };
        Self {
            buf,
            count,
            datatype,
            len,
        }
    }

    /// Runs `call`, which is compiled twice: in line for contiguous data, where the compiler knows
    /// that a buffer owns nothing and keeps it in registers, and out of line for all else.
    #[inline(always)]
    pub fn specialise<T>(self, call: impl FnOnce(Self) -> T) -> T {
        #[cold]
        #[inline(never)]
        fn out_of_line<T>(call: impl FnOnce() -> T) -> T {
            call()
        }
        let Self {
            buf,
            count,
            datatype,
            len,
        } = self;
        let with = move |len| Self {
            buf,
            count,
            datatype,
            len,
        };
        match len {
            Some(len) => call(with(Some(len))),
            None => out_of_line(move || call(with(None))),
        }
    }

    /// The length in bytes, if the arguments are known to be valid and the data contiguous.
    #[inline(always)]
    pub fn contiguous_len(self) -> Option<usize> {
        self.len
    }

    /// Checks the count alone, since its error comes before that of a rank or a tag.
    #[inline(always)]
    pub fn check_count(self) -> Result<()> {
        match self.len {
            Some(_) => Ok(()),
            None => self.count.checked("count").map(drop),
        }
    }

    /// The buffer of a send or a receive. Without a peer it is never touched, so other MPIs accept
    /// `MPI_IN_PLACE` for it.
    #[inline(always)]
    pub fn decode(self, mpi: &Mpi, has_peer: bool) -> Result<Buffer> {
        match self.len {
            // SAFETY: `Address::new` vouches for the memory, and `len` is the size of the call's
            // own count and datatype.
            Some(len) => Ok(unsafe { Buffer::from_raw(self.buf.pointer().cast(), len) }),
            None => decode_typed(mpi, has_peer, self.buf, self.count, self.datatype),
        }
    }

    /// What the instruments need to know of a send or a receive, if calls are instrumented.
    #[inline(always)]
    pub fn observe(self, mpi: &Mpi, comm: MPI_Comm) -> Option<Rc<Observed>> {
        match self.len.is_none() && instrument::is_on() {
            true => mpi.observe(mpi.comm(comm).ok()?, self.datatype),
            false => None,
        }
    }
}

#[inline(never)]
fn decode_typed(
    mpi: &Mpi,
    has_peer: bool,
    buf: Address,
    count: i64,
    handle: MPI_Datatype,
) -> Result<Buffer> {
    if !has_peer && buf.is_in_place() {
        instrument::tolerated(
            mpi,
            "is given MPI_IN_PLACE",
            "only collectives take MPI_IN_PLACE; pass a real buffer",
        );
        return Ok(Buffer::scratch(0));
    }
    if !has_peer {
        described::forget(buf);
    }
    let count = count.checked("count")?;
    let decode_live = |datatype: &Rc<Datatype>| {
        mpi.contiguous_sizes.note(handle, datatype);
        datatype.is_committed().then(|| buf.buffer(count, datatype))
    };
    let buffer = mpi.datatypes.peek(handle, decode_live);
    buffer.unwrap_or_else(|| buf.buffer(count, &*mpi.committed_for(count, handle)?))
}

impl Mpi {
    /// The data that MPI's usual three arguments describe.
    #[inline(always)]
    pub fn buffer(
        &self,
        buf: Address,
        count: impl Count,
        datatype: MPI_Datatype,
    ) -> Result<Buffer> {
        BufferArgs::new(self, buf, count, datatype).decode(self, true)
    }

    /// The size of a datatype that is known to be contiguous. One that is will be known next time.
    #[inline(always)]
    pub fn contiguous_size(&self, handle: MPI_Datatype) -> Option<usize> {
        let size = self.contiguous_sizes.get(handle);
        if size.is_none() {
            self.note_size_of(handle);
        }
        Some(size? as usize)
    }

    #[cold]
    #[inline(never)]
    fn note_size_of(&self, handle: MPI_Datatype) {
        let note = |datatype: &Rc<Datatype>| {
            self.contiguous_sizes.note(handle, datatype);
            Some(())
        };
        self.datatypes.peek(handle, note);
    }

    /// Frees a datatype's handle.
    pub fn remove_datatype(&self, handle: MPI_Datatype) -> Result<Rc<Datatype>> {
        self.contiguous_sizes.forget(handle);
        self.datatypes.remove(handle)
    }
}
