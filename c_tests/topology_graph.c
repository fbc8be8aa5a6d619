/* Graph and distributed graph topologies, each describing a ring. */
#include "check.h"

enum { MAX_RANKS = 256 };
static int left, right;

/* GCC takes the constant MPI_UNWEIGHTED for an array of no elements, and warns. */
static int *volatile unweighted, *volatile weights_empty;

static void graph(void)
{
    int index[MAX_RANKS], edges[2 * MAX_RANKS], found_index[MAX_RANKS], found_edges[2 * MAX_RANKS];
    int kind, nodes, count, mapped, neighbours[2];
    MPI_Comm ring;
    for (int node = 0; node < size; node++) {
        index[node] = 2 * (node + 1);
        edges[2 * node] = (node + size - 1) % size;
        edges[2 * node + 1] = (node + 1) % size;
    }
    MPI_Graph_map(MPI_COMM_WORLD, size, index, edges, &mapped);
    CHECK_EQ(mapped, rank);
    MPI_Graph_create(MPI_COMM_WORLD, size, index, edges, 0, &ring);
    MPI_Topo_test(ring, &kind);
    CHECK_EQ(kind, MPI_GRAPH);
    MPI_Graphdims_get(ring, &nodes, &count);
    CHECK(nodes == size && count == 2 * size);
    MPI_Graph_get(ring, nodes, count, found_index, found_edges);
    for (int node = 0; node < nodes; node++)
        CHECK_EQ(found_index[node], index[node]);
    for (int edge = 0; edge < count; edge++)
        CHECK_EQ(found_edges[edge], edges[edge]);
    MPI_Graph_neighbors_count(ring, rank, &count);
    CHECK_EQ(count, 2);
    MPI_Graph_neighbors(ring, rank, 2, neighbours);
    CHECK(neighbours[0] == left && neighbours[1] == right);
    let_errors_return(ring);
    CHECK_CLASS(MPI_Graph_neighbors_count(ring, -9, &count), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Cartdim_get(ring, &count), MPI_ERR_TOPOLOGY);
    MPI_Comm_free(&ring);

    int no_edges = 0;
    MPI_Graph_create(MPI_COMM_WORLD, 1, &no_edges, edges, 0, &ring);
    CHECK_EQ(ring != MPI_COMM_NULL, rank == 0);
    if (rank == 0)
        MPI_Comm_free(&ring);
}

/* Each rank has one edge in, from its left, and one out, weighted by its source's rank. */
static void expect_directed_ring(MPI_Comm ring, int has_weights)
{
    int kind, in, out, weighted, source, dest, source_weight, dest_weight;
    MPI_Topo_test(ring, &kind);
    CHECK_EQ(kind, MPI_DIST_GRAPH);
    MPI_Dist_graph_neighbors_count(ring, &in, &out, &weighted);
    CHECK(in == 1 && out == 1 && weighted == has_weights);
    MPI_Dist_graph_neighbors(ring, 1, &source, unweighted, 1, &dest, unweighted);
    CHECK(source == left && dest == right);
    if (has_weights) {
        MPI_Dist_graph_neighbors(ring, 1, &source, &source_weight, 1, &dest, &dest_weight);
        CHECK(source_weight == left && dest_weight == rank);
    }
    MPI_Comm_free(&ring);
}

static void distributed_graph(void)
{
    MPI_Comm ring, world = MPI_COMM_WORLD;
    MPI_Dist_graph_create_adjacent(world, 1, &left, &left, 1, &right, &rank, MPI_INFO_NULL, 0,
                                   &ring);
    expect_directed_ring(ring, 1);
    MPI_Dist_graph_create_adjacent(world, 1, &left, unweighted, 1, &right, unweighted,
                                   MPI_INFO_NULL, 0, &ring);
    expect_directed_ring(ring, 0);

    int one = 1;
    MPI_Dist_graph_create(world, 1, &left, &one, &rank, unweighted, MPI_INFO_NULL, 0, &ring);
    expect_directed_ring(ring, 0);

    /* The last rank describes every edge. */
    int sources[MAX_RANKS], degrees[MAX_RANKS], dests[MAX_RANKS];
    for (int node = 0; node < size; node++)
        sources[node] = node, degrees[node] = 1, dests[node] = (node + 1) % size;
    int count = rank == size - 1 ? size : 0;
    MPI_Dist_graph_create(world, count, sources, degrees, dests, count ? sources : weights_empty,
                          MPI_INFO_NULL, 0, &ring);
    expect_directed_ring(ring, 1);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    CHECK(size <= MAX_RANKS);
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    unweighted = MPI_UNWEIGHTED, weights_empty = MPI_WEIGHTS_EMPTY;
    graph();
    distributed_graph();
    return test_end();
}
