//! The collectives that combine data with an operation.

use super::buffers::counts;
use super::rooted::Role;
use super::*;
use crate::bindings::abi::MPI_Op;
use crate::coll::{Operands, Prefix};

/// The arguments that all reductions have.
#[derive(Clone, Copy)]
struct Arguments {
    sendbuf: Address,
    recvbuf: Address,
    datatype: MPI_Datatype,
    op: MPI_Op,
}

impl Arguments {
    /// Decodes for a rank that contributes `count` elements, and receives `results` if it has a
    /// result.
    #[inline(always)]
    fn decode(
        self,
        call: &Decoder,
        count: usize,
        results: Option<usize>,
    ) -> Result<(Signature, Operands)> {
        let (datatype, predefined, op) = call.mpi.reduction(self.datatype, self.op)?;
        call.note_datatype(self.datatype);
        let result = match results {
            Some(results) => call.elements(Receive, self.recvbuf, results, &datatype)?,
            None => Buffer::empty(),
        };
        let own = if call.is_in_place(self.sendbuf) && results.is_some() {
            self.recvbuf.buffer(count, &datatype)?
        } else {
            // Open MPI lets a single element be its own result, and programs rely on it.
            if results.is_some_and(|results| results > 1) {
                call.check_distinct(self.sendbuf, self.recvbuf)?;
            }
            call.elements(Send, self.sendbuf, count, &datatype)?
        };
        let signature = Signature::from(call.kind)
            .with_bytes(own.len())
            .with_op(predefined);
        Ok((signature, Operands { own, result, op }))
    }

    #[inline(always)]
    fn scan(self, call: &Decoder, count: usize, prefix: Prefix) -> Result<Decoded> {
        let comm = call.comm;
        if comm.remote.is_some() {
            let label = comm.label();
            return Err(error!(
                Comm,
                "{label} has two groups, but a scan needs an intracommunicator"
            ));
        }
        // Rank 0 has no exclusive prefix, and needs recvbuf only if its data is there.
        let unused = prefix == Prefix::Exclusive && comm.rank() == 0 && !self.sendbuf.is_in_place();
        let (signature, operands) = self.decode(call, count, (!unused).then_some(count))?;
        Ok((signature, Plan::Scan(operands, prefix)))
    }

    fn scatter(self, call: &Decoder, counts: Vec<usize>) -> Result<Decoded> {
        let total = counts.iter().copied().fold(0, usize::saturating_add);
        let (signature, operands) = self.decode(call, total, Some(counts[call.comm.rank()]))?;
        let size = call.mpi.committed(self.datatype)?.size();
        let lens = counts.into_iter().map(|count| count * size).collect();
        Ok((signature, Plan::ReduceScatter(operands, lens)))
    }
}

collective! {
    Reduce, short: fn MPI_Reduce, MPI_Ireduce, MPI_Reduce_init(
        call, sendbuf: Address, recvbuf: Address, count: impl Count, datatype: MPI_Datatype,
        op: MPI_Op, root: c_int
    ) {
        let from_remote = |results| Ok((call.kind.into(), Plan::ReceiveFromRemote(results)));
        let (root, is_root) = match Role::decode(call.comm, root)? {
            Role::Root => (call.comm.rank(), true),
            Role::Member(root) => (root, false),
            Role::InterRoot => {
                return from_remote(vec![call.buffer(Receive, recvbuf, count, datatype)?]);
            }
            Role::Idle => return from_remote(Vec::new()),
        };
        let count = count.checked("count")?;
        let (signature, operands) = Arguments { sendbuf, recvbuf, datatype, op }
            .decode(call, count, is_root.then_some(count))?;
        Ok((signature.with_root(root), Plan::Reduce(operands, root)))
    }
}

collective! {
    Allreduce, short: fn MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init(
        call, sendbuf: Address, recvbuf: Address, count: impl Count, datatype: MPI_Datatype,
        op: MPI_Op
    ) {
        let count = count.checked("count")?;
        let (signature, operands) = Arguments { sendbuf, recvbuf, datatype, op }
            .decode(call, count, Some(count))?;
        Ok((signature, Plan::Allreduce(operands)))
    }
}

collective! {
    Scan, short: fn MPI_Scan, MPI_Iscan, MPI_Scan_init(
        call, sendbuf: Address, recvbuf: Address, count: impl Count, datatype: MPI_Datatype,
        op: MPI_Op
    ) {
        let arguments = Arguments { sendbuf, recvbuf, datatype, op };
        arguments.scan(call, count.checked("count")?, Prefix::Inclusive)
    }
}

collective! {
    Exscan, short: fn MPI_Exscan, MPI_Iexscan, MPI_Exscan_init(
        call, sendbuf: Address, recvbuf: Address, count: impl Count, datatype: MPI_Datatype,
        op: MPI_Op
    ) {
        let arguments = Arguments { sendbuf, recvbuf, datatype, op };
        arguments.scan(call, count.checked("count")?, Prefix::Exclusive)
    }
}

collective! {
    Reduce_scatter, short: fn MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_Reduce_scatter_init(
        call, sendbuf: Address, recvbuf: Address, recvcounts: In<impl Count>, datatype: MPI_Datatype,
        op: MPI_Op
    ) {
        let arguments = Arguments { sendbuf, recvbuf, datatype, op };
        arguments.scatter(call, counts(&recvcounts, call.comm.size())?.collect())
    }
}

collective! {
    Reduce_scatter_block, short: fn MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, MPI_Reduce_scatter_block_init(
        call, sendbuf: Address, recvbuf: Address, recvcount: impl Count, datatype: MPI_Datatype,
        op: MPI_Op
    ) {
        let counts = vec![recvcount.checked("recvcount")?; call.comm.size()];
        let arguments = Arguments { sendbuf, recvbuf, datatype, op };
        arguments.scatter(call, counts)
    }
}
