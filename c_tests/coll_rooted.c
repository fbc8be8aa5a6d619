/* Bcast, Gather, Scatter and their v forms. Arguments that matter only at the root are
 * garbage elsewhere. */
#include "coll.h"

static void bcast(int n, int root)
{
    int *data = ints(n);
    if (rank == root)
        fill(data, n, root, 0);
    COLL(MPI_Bcast, MPI_Ibcast, data, n, MPI_INT, root, WORLD);
    CHECK(holds(data, n, root, 0));
    CHECK_EQ(data[n], UNTOUCHED);
    free(data);
}

static void gather(int n, int root, int in_place)
{
    int *own = ints(n), *all = ints(n * size);
    fill(in_place && rank == root ? all + root * n : own, n, rank, 0);
    if (rank != root)
        COLL(MPI_Gather, MPI_Igather, own, n, MPI_INT, NULL, -7, MPI_DATATYPE_NULL, root, WORLD);
    else if (in_place)
        COLL(MPI_Gather, MPI_Igather, MPI_IN_PLACE, -7, MPI_DATATYPE_NULL, all, n, MPI_INT, root,
             WORLD);
    else
        COLL(MPI_Gather, MPI_Igather, own, n, MPI_INT, all, n, MPI_INT, root, WORLD);
    for (int p = 0; rank == root && p < size; p++)
        CHECK(holds(all + p * n, n, p, 0));
    CHECK_EQ(all[n * size], UNTOUCHED);
    free(own);
    free(all);
}

static void scatter(int n, int root, int in_place)
{
    int *own = ints(n), *all = ints(n * size);
    for (int p = 0; p < size; p++)
        fill(all + p * n, n, root, p);
    if (rank != root)
        COLL(MPI_Scatter, MPI_Iscatter, NULL, -7, MPI_DATATYPE_NULL, own, n, MPI_INT, root, WORLD);
    else if (in_place)
        COLL(MPI_Scatter, MPI_Iscatter, all, n, MPI_INT, MPI_IN_PLACE, -7, MPI_DATATYPE_NULL, root,
             WORLD);
    else
        COLL(MPI_Scatter, MPI_Iscatter, all, n, MPI_INT, own, n, MPI_INT, root, WORLD);
    CHECK(holds(in_place && rank == root ? all + root * n : own, n, root, rank));
    CHECK_EQ(own[n], UNTOUCHED);
    free(own);
    free(all);
}

static void gatherv(int scale, int root, int in_place)
{
    struct blocks b = lay_out(size, root, scale);
    int n = b.counts[rank], *own = ints(n), *all = ints(b.total);
    in_place = in_place && rank == root;
    fill(in_place ? all + b.displs[root] : own, n, rank, 0);
    void *send = in_place ? MPI_IN_PLACE : own;
    if (rank == root) {
        COLL_V(MPI_Gatherv, MPI_Igatherv,
               (send, n, MPI_INT, all, b.counts, b.displs, MPI_INT, root, WORLD),
               (send, n, MPI_INT, all, b.counts_c, b.displs_c, MPI_INT, root, WORLD));
        CHECK(holds_blocks(all, &b, size, 0));
    } else {
        COLL(MPI_Gatherv, MPI_Igatherv, own, n, MPI_INT, NULL, NULL, NULL, MPI_DATATYPE_NULL, root,
             WORLD);
    }
    free(own);
    free(all);
}

static void scatterv(int scale, int root, int in_place)
{
    struct blocks b = lay_out(size, root, scale);
    int n = b.counts[rank], *own = ints(n), *all = ints(b.total);
    for (int p = 0; p < size; p++)
        fill(all + b.displs[p], b.counts[p], root, p);
    in_place = in_place && rank == root;
    void *receive = in_place ? MPI_IN_PLACE : own;
    if (rank == root)
        COLL_V(MPI_Scatterv, MPI_Iscatterv,
               (all, b.counts, b.displs, MPI_INT, receive, n, MPI_INT, root, WORLD),
               (all, b.counts_c, b.displs_c, MPI_INT, receive, n, MPI_INT, root, WORLD));
    else
        COLL(MPI_Scatterv, MPI_Iscatterv, NULL, NULL, NULL, MPI_DATATYPE_NULL, own, n, MPI_INT,
             root, WORLD);
    CHECK(holds(in_place ? all + b.displs[root] : own, n, root, rank));
    CHECK_EQ(own[n], UNTOUCHED);
    free(own);
    free(all);
}

/* The root's buffer is only read: this one is in read-only memory. */
static void bcast_constant(void)
{
    static const int constant[50000] = {1, 2, 3};
    int *copy = ints(LENGTH(constant));
    int *data = rank == 0 ? (int *)constant : copy;
    MPI_Bcast(data, LENGTH(constant), MPI_INT, 0, WORLD);
    CHECK(data[2] == 3 && data[LENGTH(constant) - 1] == 0);
    free(copy);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    const int counts[] = {0, 1, 300, 9001};
    for (form = 0; form < FORMS; form++) {
        for (int i = 0; i < LENGTH(counts); i++) {
            int n = counts[i], root = (form + i) % size, in_place = (form / 2 + i) % 2;
            bcast(n, root);
            gather(n, root, in_place);
            scatter(n, root, in_place);
            gatherv(n, root, in_place);
            scatterv(n, root, in_place);
        }
    }
    for (form = BLOCKING; form <= NONBLOCKING; form++) {
        bcast(400003, size - 1);
        gather(400003, size / 2, form);
    }
    bcast_constant();
    return test_end();
}
