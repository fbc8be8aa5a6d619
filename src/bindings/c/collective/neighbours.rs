//! Neighbourhood collectives.

use super::*;
use crate::coll::Neighbourhood;

/// This rank's neighbourhood, and how many ranks it sends to and receives from.
fn neighbourhood(comm: &Comm) -> Result<(Neighbourhood, usize, usize)> {
    let Some(among) = Neighbourhood::of(comm) else {
        return Err(error!(
            Topology,
            "{} has no topology; make one with MPI_Cart_create or MPI_Dist_graph_create_adjacent",
            comm.label()
        ));
    };
    let (sends, receives) = among.degrees();
    Ok((among, sends, receives))
}

collective! {
    Neighbor_allgather, round: fn MPI_Neighbor_allgather, MPI_Ineighbor_allgather, MPI_Neighbor_allgather_init(
        call,
        sendbuf: Address, sendcount: impl Count, sendtype: MPI_Datatype,
        recvbuf: Address, recvcount: impl Count, recvtype: MPI_Datatype
    ) {
        let (among, _, receives) = neighbourhood(call.comm)?;
        let own = call.buffer(Send, sendbuf, sendcount, sendtype)?;
        let into = call.even_blocks(Receive, recvbuf, recvcount, recvtype, receives)?;
        Ok((call.kind.into(), Plan::NeighbourAllgather { among, own, into }))
    }
}

collective! {
    Neighbor_allgatherv: fn MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, MPI_Neighbor_allgatherv_init(
        call,
        sendbuf: Address, sendcount: impl Count, sendtype: MPI_Datatype,
        recvbuf: Address, counts: In<impl Count>, displs: In<impl Count>, recvtype: MPI_Datatype
    ) {
        let (among, _, receives) = neighbourhood(call.comm)?;
        let own = call.buffer(Send, sendbuf, sendcount, sendtype)?;
        let into = call.uneven_blocks(Receive, (recvbuf, counts, displs), recvtype, receives)?;
        Ok((call.kind.into(), Plan::NeighbourAllgather { among, own, into }))
    }
}

collective! {
    Neighbor_alltoall, round: fn MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, MPI_Neighbor_alltoall_init(
        call,
        sendbuf: Address, sendcount: impl Count, sendtype: MPI_Datatype,
        recvbuf: Address, recvcount: impl Count, recvtype: MPI_Datatype
    ) {
        let (among, sends, receives) = neighbourhood(call.comm)?;
        let out = call.even_blocks(Send, sendbuf, sendcount, sendtype, sends)?;
        let into = call.even_blocks(Receive, recvbuf, recvcount, recvtype, receives)?;
        Ok((call.kind.into(), Plan::NeighbourAlltoall { among, out, into }))
    }
}

collective! {
    Neighbor_alltoallv, round: fn MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, MPI_Neighbor_alltoallv_init(
        call,
        sendbuf: Address, sendcounts: In<impl Count>, sdispls: In<impl Count>,
        sendtype: MPI_Datatype,
        recvbuf: Address, recvcounts: In<impl Count>, rdispls: In<impl Count>,
        recvtype: MPI_Datatype
    ) {
        let (among, sends, receives) = neighbourhood(call.comm)?;
        let out = call.uneven_blocks(Send, (sendbuf, sendcounts, sdispls), sendtype, sends)?;
        let into = call.uneven_blocks(Receive, (recvbuf, recvcounts, rdispls), recvtype, receives)?;
        Ok((call.kind.into(), Plan::NeighbourAlltoall { among, out, into }))
    }
}

collective! {
    Neighbor_alltoallw: fn MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, MPI_Neighbor_alltoallw_init(
        call,
        sendbuf: Address, sendcounts: In<impl Count>, sdispls: In<impl Count>,
        sendtypes: In<MPI_Datatype>,
        recvbuf: Address, recvcounts: In<impl Count>, rdispls: In<impl Count>,
        recvtypes: In<MPI_Datatype>
    ) {
        let (among, sends, receives) = neighbourhood(call.comm)?;
        let out = call.typed_blocks(Send, (sendbuf, sendcounts, sdispls), sendtypes, sends)?;
        let into = call.typed_blocks(Receive, (recvbuf, recvcounts, rdispls), recvtypes, receives)?;
        Ok((call.kind.into(), Plan::NeighbourAlltoall { among, out, into }))
    }
}
