//! Cartesian, graph and distributed graph topologies.

use std::ffi::c_int;

use super::info::not_negative;
use super::{In, Mpi, Out};
use crate::abi::{self, MPI_Comm, MPI_Info, MPI_PROC_NULL, MPI_UNDEFINED};
use crate::comm::topology::{self, Arrow};
use crate::error::{Error, Result};
use crate::model::comm::Comm;
use crate::model::topology::{Cartesian, DistGraph, Edge, Graph, Topology, balance_dimensions};

#[cold]
fn wrong_topology(comm: &Comm, needed: &str) -> Error {
    let actual = comm
        .topology
        .as_deref()
        .map_or("no topology", Topology::description);
    error!(
        Topology,
        "{} has {actual}, but this call needs one from {needed}",
        comm.label()
    )
}

fn grid_of(comm: &Comm) -> Result<&Cartesian> {
    match comm.topology.as_deref() {
        Some(Topology::Cartesian(grid)) => Ok(grid),
        _ => Err(wrong_topology(comm, "MPI_Cart_create")),
    }
}

fn graph_of(comm: &Comm) -> Result<&Graph> {
    match comm.topology.as_deref() {
        Some(Topology::Graph(graph)) => Ok(graph),
        _ => Err(wrong_topology(comm, "MPI_Graph_create")),
    }
}

fn dist_graph_of(comm: &Comm) -> Result<&DistGraph> {
    match comm.topology.as_deref() {
        Some(Topology::DistGraph(graph)) => Ok(graph),
        _ => Err(wrong_topology(comm, "MPI_Dist_graph_create")),
    }
}

/// Fills an array whose length is the argument called `name`, as far as it goes.
fn set_first(array: Out<c_int>, length: c_int, name: &str, values: &[usize]) -> Result<()> {
    let values = values.iter().map(|&value| value as c_int);
    array.set_all(values.take(not_negative(length, name)?))
}

/// Ranks keep their numbers, so those beyond the topology's size are left out.
fn mapped_rank(comm: &Comm, size: usize) -> c_int {
    match comm.rank() {
        rank if rank < size => rank as c_int,
        _ => MPI_UNDEFINED,
    }
}

pub fn MPI_Topo_test(mpi: &Mpi, comm: MPI_Comm, status: Out<c_int>) -> Result<()> {
    status.set(match mpi.comm(comm)?.topology.as_deref() {
        Some(Topology::Cartesian(_)) => abi::MPI_CART,
        Some(Topology::Graph(_)) => abi::MPI_GRAPH,
        Some(Topology::DistGraph(_)) => abi::MPI_DIST_GRAPH,
        None => MPI_UNDEFINED,
    })
}

fn check_ndims(ndims: c_int) -> Result<usize> {
    usize::try_from(ndims).map_err(|_| error!(Dims, "ndims is {ndims}, but must be 0 or more"))
}

pub fn MPI_Dims_create(_mpi: &Mpi, nnodes: c_int, ndims: c_int, dims: Out<c_int>) -> Result<()> {
    let mut lengths = dims.as_in().slice(check_ndims(ndims)?)?.to_vec();
    balance_dimensions(nnodes, &mut lengths)?;
    dims.set_all(lengths)
}

fn decode_grid(
    comm: &Comm,
    ndims: c_int,
    dims: In<c_int>,
    periods: In<c_int>,
) -> Result<Cartesian> {
    let ndims = check_ndims(ndims)?;
    Cartesian::new(dims.slice(ndims)?, periods.slice(ndims)?, comm.size())
}

pub fn MPI_Cart_create(
    mpi: &Mpi,
    comm_old: MPI_Comm,
    ndims: c_int,
    dims: In<c_int>,
    periods: In<c_int>,
    _reorder: c_int,
    comm_cart: Out<MPI_Comm>,
) -> Result<()> {
    let parent = mpi.intracomm(comm_old)?;
    let grid = decode_grid(&parent, ndims, dims, periods)?;
    mpi.construct(comm_cart, topology::cartesian(&parent, grid))
}

pub fn MPI_Cart_map(
    mpi: &Mpi,
    comm: MPI_Comm,
    ndims: c_int,
    dims: In<c_int>,
    periods: In<c_int>,
    newrank: Out<c_int>,
) -> Result<()> {
    let comm = mpi.intracomm(comm)?;
    newrank.set(mapped_rank(
        &comm,
        decode_grid(&comm, ndims, dims, periods)?.size(),
    ))
}

pub fn MPI_Cart_sub(
    mpi: &Mpi,
    comm: MPI_Comm,
    remain_dims: In<c_int>,
    newcomm: Out<MPI_Comm>,
) -> Result<()> {
    let parent = mpi.comm(comm)?;
    let grid = grid_of(&parent)?;
    let flags = remain_dims.slice(grid.dimensions().len())?;
    let keep = Vec::from_iter(flags.iter().map(|&flag| flag != 0));
    mpi.construct(newcomm, topology::subgrid(&parent, grid, &keep))
}

pub fn MPI_Cartdim_get(mpi: &Mpi, comm: MPI_Comm, ndims: Out<c_int>) -> Result<()> {
    ndims.set(grid_of(&*mpi.comm(comm)?)?.dimensions().len() as c_int)
}

pub fn MPI_Cart_get(
    mpi: &Mpi,
    comm: MPI_Comm,
    maxdims: c_int,
    dims: Out<c_int>,
    periods: Out<c_int>,
    coords: Out<c_int>,
) -> Result<()> {
    let grid_comm = mpi.comm(comm)?;
    MPI_Cart_coords(mpi, comm, grid_comm.rank() as c_int, maxdims, coords)?;
    let dimensions = grid_of(&grid_comm)?.dimensions();
    dims.set_all(dimensions.iter().map(|dimension| dimension.length as c_int))?;
    periods.set_all(dimensions.iter().map(|dimension| dimension.periodic.into()))
}

pub fn MPI_Cart_coords(
    mpi: &Mpi,
    comm: MPI_Comm,
    rank: c_int,
    maxdims: c_int,
    coords: Out<c_int>,
) -> Result<()> {
    let comm = mpi.comm(comm)?;
    let coordinates = grid_of(&comm)?.coordinates(comm.group.check_rank(rank)?);
    if maxdims < coordinates.len() as c_int {
        return Err(error!(
            Arg,
            "maxdims is {maxdims}, but the grid has {} dimensions",
            coordinates.len()
        ));
    }
    set_first(coords, maxdims, "maxdims", &coordinates)
}

pub fn MPI_Cart_rank(mpi: &Mpi, comm: MPI_Comm, coords: In<c_int>, rank: Out<c_int>) -> Result<()> {
    let comm = mpi.comm(comm)?;
    let grid = grid_of(&comm)?;
    rank.set(grid.rank(coords.slice(grid.dimensions().len())?)? as c_int)
}

pub fn MPI_Cart_shift(
    mpi: &Mpi,
    comm: MPI_Comm,
    direction: c_int,
    disp: c_int,
    rank_source: Out<c_int>,
    rank_dest: Out<c_int>,
) -> Result<()> {
    let comm = mpi.comm(comm)?;
    let grid = grid_of(&comm)?;
    let (axis, axes) = (direction as usize, grid.dimensions().len());
    if axis >= axes {
        return Err(error!(
            Arg,
            "direction is {direction}, but the grid has {axes} dimensions, numbered from 0"
        ));
    }
    let shifted = |steps| {
        grid.shift(comm.rank(), axis, steps)
            .map_or(MPI_PROC_NULL, |rank| rank as c_int)
    };
    rank_source.set(shifted(-i64::from(disp)))?;
    rank_dest.set(shifted(disp.into()))
}

fn decode_graph(comm: &Comm, nnodes: c_int, index: In<c_int>, edges: In<c_int>) -> Result<Graph> {
    let index = index.slice(not_negative(nnodes, "nnodes")?)?;
    Graph::new(index, edges.slice(Graph::count_edges(index)?)?, comm.size())
}

pub fn MPI_Graph_create(
    mpi: &Mpi,
    comm_old: MPI_Comm,
    nnodes: c_int,
    index: In<c_int>,
    edges: In<c_int>,
    _reorder: c_int,
    comm_graph: Out<MPI_Comm>,
) -> Result<()> {
    let parent = mpi.intracomm(comm_old)?;
    let graph = decode_graph(&parent, nnodes, index, edges)?;
    mpi.construct(comm_graph, topology::graph(&parent, graph))
}

pub fn MPI_Graph_map(
    mpi: &Mpi,
    comm: MPI_Comm,
    nnodes: c_int,
    index: In<c_int>,
    edges: In<c_int>,
    newrank: Out<c_int>,
) -> Result<()> {
    let comm = mpi.intracomm(comm)?;
    newrank.set(mapped_rank(
        &comm,
        decode_graph(&comm, nnodes, index, edges)?.size(),
    ))
}

pub fn MPI_Graphdims_get(
    mpi: &Mpi,
    comm: MPI_Comm,
    nnodes: Out<c_int>,
    nedges: Out<c_int>,
) -> Result<()> {
    let comm = mpi.comm(comm)?;
    let graph = graph_of(&comm)?;
    nnodes.set(graph.size() as c_int)?;
    nedges.set(graph.edges().len() as c_int)
}

pub fn MPI_Graph_get(
    mpi: &Mpi,
    comm: MPI_Comm,
    maxindex: c_int,
    maxedges: c_int,
    index: Out<c_int>,
    edges: Out<c_int>,
) -> Result<()> {
    let comm = mpi.comm(comm)?;
    let graph = graph_of(&comm)?;
    set_first(index, maxindex, "maxindex", graph.index())?;
    set_first(edges, maxedges, "maxedges", graph.edges())
}

fn graph_neighbours(comm: &Comm, rank: c_int) -> Result<&[usize]> {
    Ok(graph_of(comm)?.neighbours(comm.group.check_rank(rank)?))
}

pub fn MPI_Graph_neighbors_count(
    mpi: &Mpi,
    comm: MPI_Comm,
    rank: c_int,
    nneighbors: Out<c_int>,
) -> Result<()> {
    nneighbors.set(graph_neighbours(&*mpi.comm(comm)?, rank)?.len() as c_int)
}

pub fn MPI_Graph_neighbors(
    mpi: &Mpi,
    comm: MPI_Comm,
    rank: c_int,
    maxneighbors: c_int,
    neighbors: Out<c_int>,
) -> Result<()> {
    set_first(
        neighbors,
        maxneighbors,
        "maxneighbors",
        graph_neighbours(&*mpi.comm(comm)?, rank)?,
    )
}

fn decode_ranks(comm: &Comm, count: usize, ranks: In<c_int>) -> Result<Vec<usize>> {
    let check = |(at, &rank): (usize, &c_int)| {
        let checked = comm.group.check_rank(rank);
        checked.map_err(|reason| error!(Rank, "{}[{at}] is wrong: {reason}", ranks.name()))
    };
    ranks.slice(count)?.iter().enumerate().map(check).collect()
}

fn decode_edges(
    comm: &Comm,
    count: usize,
    ranks: In<c_int>,
    weights: In<c_int>,
) -> Result<Vec<Edge>> {
    let name = weights.name();
    if count > 0 && abi::is_weights_empty(weights.pointer()) {
        return Err(error!(
            Arg,
            "{name} is MPI_WEIGHTS_EMPTY, but there are {count} edges"
        ));
    }
    let edge = |(at, rank): (usize, usize)| {
        let weight = match abi::is_unweighted(weights.pointer()) {
            true => 1,
            false => weights.slice(count)?[at],
        };
        match weight {
            0.. => Ok(Edge { rank, weight }),
            _ => Err(error!(
                Arg,
                "{name}[{at}] is {weight}, but must be 0 or more"
            )),
        }
    };
    decode_ranks(comm, count, ranks)?
        .into_iter()
        .enumerate()
        .map(edge)
        .collect()
}

pub fn MPI_Dist_graph_create_adjacent(
    mpi: &Mpi,
    comm_old: MPI_Comm,
    indegree: c_int,
    sources: In<c_int>,
    sourceweights: In<c_int>,
    outdegree: c_int,
    destinations: In<c_int>,
    destweights: In<c_int>,
    info: MPI_Info,
    _reorder: c_int,
    comm_dist_graph: Out<MPI_Comm>,
) -> Result<()> {
    let parent = mpi.intracomm(comm_old)?;
    mpi.hints(info)?;
    let (indegree, outdegree) = (
        not_negative(indegree, "indegree")?,
        not_negative(outdegree, "outdegree")?,
    );
    let graph = DistGraph {
        sources: decode_edges(&parent, indegree, sources, sourceweights)?,
        destinations: decode_edges(&parent, outdegree, destinations, destweights)?,
        weighted: !abi::is_unweighted(sourceweights.pointer())
            && !abi::is_unweighted(destweights.pointer()),
    };
    mpi.construct(comm_dist_graph, topology::adjacent_graph(&parent, graph))
}

pub fn MPI_Dist_graph_create(
    mpi: &Mpi,
    comm_old: MPI_Comm,
    n: c_int,
    sources: In<c_int>,
    degrees: In<c_int>,
    destinations: In<c_int>,
    weights: In<c_int>,
    info: MPI_Info,
    _reorder: c_int,
    comm_dist_graph: Out<MPI_Comm>,
) -> Result<()> {
    let (parent, n) = (mpi.intracomm(comm_old)?, not_negative(n, "n")?);
    mpi.hints(info)?;
    let mut tails = Vec::new();
    for (source, &degree) in decode_ranks(&parent, n, sources)?
        .into_iter()
        .zip(degrees.slice(n)?)
    {
        tails.extend(std::iter::repeat_n(
            source,
            not_negative(degree, "an entry of degrees")?,
        ));
    }
    let heads = decode_edges(&parent, tails.len(), destinations, weights)?;
    let arrow = |(source, head): (usize, Edge)| Arrow {
        source,
        destination: head.rank,
        weight: head.weight,
    };
    let arrows = Vec::from_iter(tails.into_iter().zip(heads).map(arrow));
    let weighted = !abi::is_unweighted(weights.pointer());
    mpi.construct(
        comm_dist_graph,
        topology::distributed_graph(&parent, &arrows, weighted),
    )
}

pub fn MPI_Dist_graph_neighbors_count(
    mpi: &Mpi,
    comm: MPI_Comm,
    indegree: Out<c_int>,
    outdegree: Out<c_int>,
    weighted: Out<c_int>,
) -> Result<()> {
    let comm = mpi.comm(comm)?;
    let graph = dist_graph_of(&comm)?;
    indegree.set(graph.sources.len() as c_int)?;
    outdegree.set(graph.destinations.len() as c_int)?;
    weighted.set_flag(graph.weighted)
}

pub fn MPI_Dist_graph_neighbors(
    mpi: &Mpi,
    comm: MPI_Comm,
    maxindegree: c_int,
    sources: Out<c_int>,
    sourceweights: Out<c_int>,
    maxoutdegree: c_int,
    destinations: Out<c_int>,
    destweights: Out<c_int>,
) -> Result<()> {
    let comm = mpi.comm(comm)?;
    let graph = dist_graph_of(&comm)?;
    let set_edges = |edges: &[Edge], most: usize, ranks: Out<c_int>, weights: Out<c_int>| {
        let (edges, place) = (edges.iter().take(most), weights.pointer());
        if graph.weighted && !abi::is_unweighted(place) && !abi::is_weights_empty(place) {
            weights.set_all(edges.clone().map(|edge| edge.weight))?;
        }
        ranks.set_all(edges.map(|edge| edge.rank as c_int))
    };
    set_edges(
        &graph.sources,
        not_negative(maxindegree, "maxindegree")?,
        sources,
        sourceweights,
    )?;
    set_edges(
        &graph.destinations,
        not_negative(maxoutdegree, "maxoutdegree")?,
        destinations,
        destweights,
    )
}
