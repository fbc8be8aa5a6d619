/* Collectives between two groups of different sizes: every third rank, and the rest. */
#include "coll.h"

static MPI_Comm inter;
static int side, own_rank, own_size, remote_size;

/* The root argument, when the last rank of the given side is the root. */
static int root_on(int root_side)
{
    if (side != root_side)
        return remote_size - 1;
    return own_rank == own_size - 1 ? MPI_ROOT : MPI_PROC_NULL;
}

static void rooted(int n, int root_side)
{
    int root = root_on(root_side), member = root >= 0, is_root = root == MPI_ROOT;
    int *one = ints(n), *all = ints(n * remote_size);

    if (is_root)
        fill(one, n, 5, 0);
    COLL(MPI_Bcast, MPI_Ibcast, one, n, MPI_INT, root, inter);
    CHECK(root == MPI_PROC_NULL ? one[0] == UNTOUCHED : holds(one, n, 5, 0));

    fill(one, n, own_rank, 0);
    COLL(MPI_Gather, MPI_Igather, one, n, MPI_INT, all, n, MPI_INT, root, inter);
    for (int p = 0; is_root && p < remote_size; p++) {
        CHECK(holds(all + p * n, n, p, 0));
        fill(all + p * n, n, 6, p);
    }

    COLL(MPI_Scatter, MPI_Iscatter, all, n, MPI_INT, one, n, MPI_INT, root, inter);
    CHECK(!member || holds(one, n, 6, own_rank));

    COLL(MPI_Reduce, MPI_Ireduce, one, all, n, MPI_INT, MPI_MAX, root, inter);
    CHECK(!is_root || holds(all, n, 6, remote_size - 1));
    free(one);
    free(all);
}

static void rooted_v(int scale, int root_side)
{
    struct blocks b = lay_out(remote_size, 0, scale);
    int root = root_on(root_side), n = uneven(0, own_rank, scale);
    int *one = ints(n), *back = ints(n), *all = ints(b.total);
    fill(one, n, own_rank, 0);
    COLL_V(MPI_Gatherv, MPI_Igatherv,
           (one, n, MPI_INT, all, b.counts, b.displs, MPI_INT, root, inter),
           (one, n, MPI_INT, all, b.counts_c, b.displs_c, MPI_INT, root, inter));
    CHECK(root != MPI_ROOT || holds_blocks(all, &b, remote_size, 0));
    COLL_V(MPI_Scatterv, MPI_Iscatterv,
           (all, b.counts, b.displs, MPI_INT, back, n, MPI_INT, root, inter),
           (all, b.counts_c, b.displs_c, MPI_INT, back, n, MPI_INT, root, inter));
    CHECK(root < 0 || holds(back, n, own_rank, 0));
    free(one);
    free(back);
    free(all);
}

/* The two sides send different amounts. */
static void regular(int n)
{
    int sent = n + side, got = n + 1 - side;
    int *out = ints(sent * remote_size), *in = ints(got * remote_size);
    for (int p = 0; p < remote_size; p++)
        fill(out + p * sent, sent, own_rank, p);
    COLL(MPI_Allgather, MPI_Iallgather, out, sent, MPI_INT, in, got, MPI_INT, inter);
    for (int p = 0; p < remote_size; p++)
        CHECK(holds(in + p * got, got, p, 0));
    COLL(MPI_Alltoall, MPI_Ialltoall, out, sent, MPI_INT, in, got, MPI_INT, inter);
    for (int p = 0; p < remote_size; p++)
        CHECK(holds(in + p * got, got, p, own_rank));
    free(out);
    free(in);
}

static void irregular(int scale)
{
    struct blocks b = lay_out(remote_size, own_rank, scale), g = lay_out(remote_size, 0, scale);
    int n = uneven(0, own_rank, scale);
    int *out = ints(b.total), *v = ints(b.total), *w = ints(b.total);
    int *one = ints(n), *all = ints(g.total);
    for (int p = 0; p < remote_size; p++)
        fill(out + b.displs[p], b.counts[p], own_rank, p);
    COLL_V(MPI_Alltoallv, MPI_Ialltoallv,
           (out, b.counts, b.displs, MPI_INT, v, b.counts, b.displs, MPI_INT, inter),
           (out, b.counts_c, b.displs_c, MPI_INT, v, b.counts_c, b.displs_c, MPI_INT, inter));
    CHECK(holds_blocks(v, &b, remote_size, own_rank));
    COLL_V(MPI_Alltoallw, MPI_Ialltoallw,
           (out, b.counts, b.bytes, b.types, w, b.counts, b.bytes, b.types, inter),
           (out, b.counts_c, b.bytes_c, b.types, w, b.counts_c, b.bytes_c, b.types, inter));
    CHECK(holds_blocks(w, &b, remote_size, own_rank));
    fill(one, n, own_rank, 0);
    COLL_V(MPI_Allgatherv, MPI_Iallgatherv,
           (one, n, MPI_INT, all, g.counts, g.displs, MPI_INT, inter),
           (one, n, MPI_INT, all, g.counts_c, g.displs_c, MPI_INT, inter));
    CHECK(holds_blocks(all, &g, remote_size, 0));
    free(out);
    free(v);
    free(w);
    free(one);
    free(all);
}

/* Each side receives the reduction of the other's data. */
static void reductions(int scale)
{
    int share = scale * remote_size, n = share * own_size, *own = ints(n), *got = ints(n);
    struct blocks b;
    for (int p = 0; p < own_size; p++)
        b.counts_c[p] = b.counts[p] = share;
    fill(own, n, own_rank, side);
    COLL(MPI_Allreduce, MPI_Iallreduce, own, got, n, MPI_INT, MPI_MAX, inter);
    CHECK(holds(got, n, remote_size - 1, !side));
    COLL(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, own, got, share, MPI_INT, MPI_MIN,
         inter);
    for (int i = 0; i < share; i++)
        CHECK_EQ(got[i], item(0, !side, own_rank * share + i));
    COLL_V(MPI_Reduce_scatter, MPI_Ireduce_scatter, (own, got, b.counts, MPI_INT, MPI_MAX, inter),
           (own, got, b.counts_c, MPI_INT, MPI_MAX, inter));
    for (int i = 0; i < share; i++)
        CHECK_EQ(got[i], item(remote_size - 1, !side, own_rank * share + i));
    free(own);
    free(got);
}

/* Side 0's leader hears nothing from side 1 until it enters the barrier. */
static void barrier(void)
{
    int leader = side == 0 && own_rank == 0, early = 0;
    for (int i = 0; leader && i < 200 && !early; i++)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, inter, &early, MPI_STATUS_IGNORE);
    CHECK(!early);
    MPI_Barrier(inter);
    if (side == 1)
        MPI_Send(NULL, 0, MPI_INT, 0, 0, inter);
    for (int p = 0; leader && p < remote_size; p++)
        MPI_Recv(NULL, 0, MPI_INT, p, 0, inter, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    if (size == 1)
        return test_end();
    MPI_Comm local;
    side = rank % 3 != 0;
    MPI_Comm_split(WORLD, side, rank, &local);
    MPI_Intercomm_create(local, 0, WORLD, !side, 0, &inter);
    MPI_Comm_rank(inter, &own_rank);
    MPI_Comm_size(inter, &own_size);
    MPI_Comm_remote_size(inter, &remote_size);
    barrier();
    for (form = 0; form < FORMS; form++) {
        for (int n = 1; n <= 3000; n += 2999) {
            rooted(n, form % 2);
            rooted_v(n, form % 2);
            regular(n);
            irregular(n);
            reductions(n);
        }
    }
    MPI_Comm_free(&inter);
    MPI_Comm_free(&local);
    return test_end();
}
