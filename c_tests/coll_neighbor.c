/* Neighbourhood collectives on the three kinds of topology. */
#include "coll.h"

/* Block k comes from rank sources[k], which sent it as its block sent_as[k]. */
struct hood {
    MPI_Comm comm;
    int in, out, sources[MAX_RANKS], sent_as[MAX_RANKS];
};

static void check_block(const struct hood *h, int k, const int *block, int n, int personal)
{
    if (h->sources[k] == MPI_PROC_NULL)
        CHECK_EQ(block[0], UNTOUCHED);
    else
        CHECK(holds(block, n, h->sources[k], personal ? h->sent_as[k] : 0));
}

static void regular(const struct hood *h, int n)
{
    int *out = ints(n * (h->out + 1)), *in = ints(n * h->in);
    for (int k = 0; k <= h->out; k++)
        fill(out + k * n, n, rank, k);
    COLL(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, out, n, MPI_INT, in, n, MPI_INT, h->comm);
    for (int k = 0; k < h->in; k++)
        check_block(h, k, in + k * n, n, 0);
    COLL(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, out, n, MPI_INT, in, n, MPI_INT, h->comm);
    for (int k = 0; k < h->in; k++)
        check_block(h, k, in + k * n, n, 1);
    free(out);
    free(in);
}

/* Blocks in reverse order. One from rank r has n + r % 2 ints. */
static struct blocks reversed(int blocks, const int *senders, int n)
{
    struct blocks b;
    b.total = blocks * (n + 1);
    for (int k = 0; k < blocks; k++) {
        b.counts_c[k] = b.counts[k] = n + ((senders ? senders[k] : rank) & 1);
        b.displs_c[k] = b.displs[k] = (blocks - 1 - k) * (n + 1);
        b.bytes_c[k] = b.displs[k] * (MPI_Aint)sizeof(int);
        b.types[k] = MPI_INT;
    }
    return b;
}

static void irregular(const struct hood *h, int n)
{
    struct blocks s = reversed(h->out, NULL, n), r = reversed(h->in, h->sources, n);
    int own = n + rank % 2, *one = ints(own), *out = ints(s.total);
    int *all = ints(r.total), *v = ints(r.total), *w = ints(r.total);
    fill(one, own, rank, 0);
    for (int k = 0; k < h->out; k++)
        fill(out + s.displs[k], own, rank, k);
    COLL_V(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv,
           (one, own, MPI_INT, all, r.counts, r.displs, MPI_INT, h->comm),
           (one, own, MPI_INT, all, r.counts_c, r.displs_c, MPI_INT, h->comm));
    COLL_V(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv,
           (out, s.counts, s.displs, MPI_INT, v, r.counts, r.displs, MPI_INT, h->comm),
           (out, s.counts_c, s.displs_c, MPI_INT, v, r.counts_c, r.displs_c, MPI_INT, h->comm));
    COLL_V(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw,
           (out, s.counts, s.bytes_c, s.types, w, r.counts, r.bytes_c, r.types, h->comm),
           (out, s.counts_c, s.bytes_c, s.types, w, r.counts_c, r.bytes_c, r.types, h->comm));
    for (int k = 0; k < h->in; k++) {
        check_block(h, k, all + r.displs[k], r.counts[k], 0);
        check_block(h, k, v + r.displs[k], r.counts[k], 1);
        check_block(h, k, w + r.displs[k], r.counts[k], 1);
    }
    free(one);
    free(out);
    free(all);
    free(v);
    free(w);
}

static void exercise(struct hood *h)
{
    for (form = 0; form < FORMS; form++) {
        regular(h, form % 2 ? 1 : 5000);
        irregular(h, form % 2 ? 5000 : 1);
    }
    MPI_Comm_free(&h->comm);
}

/* In a periodic dimension of one or two ranks, both neighbours are the same rank: what is sent
 * to the left must still arrive from the right. */
static void grid(int periodic)
{
    struct hood h = {.in = 4, .out = 4, .sent_as = {1, 0, 3, 2}};
    int dims[2] = {0, 0}, periods[2] = {periodic, periodic};
    MPI_Dims_create(size, 2, dims);
    MPI_Cart_create(WORLD, 2, dims, periods, 0, &h.comm);
    for (int d = 0; d < 2; d++)
        MPI_Cart_shift(h.comm, d, 1, &h.sources[2 * d], &h.sources[2 * d + 1]);
    exercise(&h);
}

/* Rank 0 is joined to each of the others. */
static void star(void)
{
    struct hood h;
    int index[MAX_RANKS], edges[2 * MAX_RANKS] = {0};
    for (int p = 0; p < size; p++) {
        index[p] = size - 1 + p;
        edges[p] = p + 1 < size ? p + 1 : 0;
        h.sources[p] = rank == 0 ? p + 1 : 0;
        h.sent_as[p] = rank == 0 ? 0 : rank - 1;
    }
    h.in = h.out = rank == 0 ? size - 1 : 1;
    MPI_Graph_create(WORLD, size, index, edges, 0, &h.comm);
    exercise(&h);
}

/* Each rank sends to every higher rank. */
static void triangle(void)
{
    struct hood h = {.in = rank, .out = size - 1 - rank};
    int targets[MAX_RANKS], weights[MAX_RANKS];
    for (int k = 0; k < size; k++) {
        h.sources[k] = k;
        h.sent_as[k] = rank - k - 1;
        targets[k] = rank + 1 + k;
        weights[k] = 1;
    }
    MPI_Dist_graph_create_adjacent(WORLD, h.in, h.sources, weights, h.out, targets, weights,
                                   MPI_INFO_NULL, 0, &h.comm);
    exercise(&h);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    grid(0);
    grid(1);
    star();
    triangle();
    return test_end();
}
