//! The collectives in which every rank sends to every other.

use super::*;

collective! {
    Allgather, short: fn MPI_Allgather, MPI_Iallgather, MPI_Allgather_init(
        call,
        sendbuf: Address, sendcount: impl Count, sendtype: MPI_Datatype,
        recvbuf: Address, recvcount: impl Count, recvtype: MPI_Datatype
    ) {
        let peers = call.comm.peers().size();
        let mut blocks = call.even_blocks(Receive, recvbuf, recvcount, recvtype, peers)?;
        let own = call.own_contribution((sendbuf, sendcount, sendtype), &mut blocks)?;
        let signature = Signature::from(call.kind).with_bytes(own.len());
        Ok((signature, Plan::Allgather { own, blocks }))
    }
}

collective! {
    Allgatherv, short: fn MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init(
        call,
        sendbuf: Address, sendcount: impl Count, sendtype: MPI_Datatype,
        recvbuf: Address, counts: In<impl Count>, displs: In<impl Count>, recvtype: MPI_Datatype
    ) {
        let peers = call.comm.peers().size();
        let mut blocks = call.uneven_blocks(Receive, (recvbuf, counts, displs), recvtype, peers)?;
        let own = call.own_contribution((sendbuf, sendcount, sendtype), &mut blocks)?;
        let signature = Signature::from(call.kind).with_bytes(blocks.total());
        Ok((signature, Plan::Allgather { own, blocks }))
    }
}

/// `out` is not called for `MPI_IN_PLACE`, whose other send arguments may be garbage.
#[inline]
fn alltoall(
    call: &Decoder,
    sendbuf: Address,
    out: impl FnOnce() -> Result<Blocks>,
    into: Blocks,
) -> Result<Plan> {
    let comm = call.comm;
    if call.is_in_place(sendbuf) {
        return Ok(Plan::Alltoall { out: None, into });
    }
    let out = out()?;
    if comm.remote.is_none() {
        call.check_own_block(out.len(comm.rank()), into.len(comm.rank()))?;
    }
    Ok(Plan::Alltoall {
        out: Some(out),
        into,
    })
}

collective! {
    Alltoall, short: fn MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init(
        call,
        sendbuf: Address, sendcount: impl Count, sendtype: MPI_Datatype,
        recvbuf: Address, recvcount: impl Count, recvtype: MPI_Datatype
    ) {
        let peers = call.comm.peers().size();
        let into = call.even_blocks(Receive, recvbuf, recvcount, recvtype, peers)?;
        if into.total() > 0 && sendtype == recvtype {
            call.check_distinct(sendbuf, recvbuf)?;
        }
        let signature = Signature::from(call.kind).with_bytes(into.len(0));
        let out = || call.even_blocks(Send, sendbuf, sendcount, sendtype, peers);
        Ok((signature, alltoall(call, sendbuf, out, into)?))
    }
}

collective! {
    Alltoallv, round: fn MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init(
        call,
        sendbuf: Address, sendcounts: In<impl Count>, sdispls: In<impl Count>,
        sendtype: MPI_Datatype,
        recvbuf: Address, recvcounts: In<impl Count>, rdispls: In<impl Count>,
        recvtype: MPI_Datatype
    ) {
        let peers = call.comm.peers().size();
        let into = call.uneven_blocks(Receive, (recvbuf, recvcounts, rdispls), recvtype, peers)?;
        let out = || call.uneven_blocks(Send, (sendbuf, sendcounts, sdispls), sendtype, peers);
        Ok((call.kind.into(), alltoall(call, sendbuf, out, into)?))
    }
}

collective! {
    Alltoallw, round: fn MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init(
        call,
        sendbuf: Address, sendcounts: In<impl Count>, sdispls: In<impl Count>,
        sendtypes: In<MPI_Datatype>,
        recvbuf: Address, recvcounts: In<impl Count>, rdispls: In<impl Count>,
        recvtypes: In<MPI_Datatype>
    ) {
        let peers = call.comm.peers().size();
        let into = call.typed_blocks(Receive, (recvbuf, recvcounts, rdispls), recvtypes, peers)?;
        let out = || call.typed_blocks(Send, (sendbuf, sendcounts, sdispls), sendtypes, peers);
        Ok((call.kind.into(), alltoall(call, sendbuf, out, into)?))
    }
}
