/* Reduce, Allreduce, the scans and the reduce-scatters, with an operation that is only right
 * in rank order; then predefined operations. */
#include "coll.h"

static MPI_Datatype map_type;
static MPI_Op composition;

static void in_rank_order(int n, int root, int in_place)
{
    struct map *own = maps(n), *got = maps(n);
    void *send = in_place ? MPI_IN_PLACE : own;
    size_t bytes = (size_t)n * sizeof *own;

    COLL(MPI_Allreduce, MPI_Iallreduce, send, got, n, map_type, composition, WORLD);
    CHECK(holds_composed(got, 0, n, size));

    memcpy(got, own, bytes);
    COLL(MPI_Reduce, MPI_Ireduce, rank == root ? send : own, rank == root ? got : NULL, n, map_type,
         composition, root, WORLD);
    CHECK(rank != root || holds_composed(got, 0, n, size));

    memcpy(got, own, bytes);
    COLL(MPI_Scan, MPI_Iscan, send, got, n, map_type, composition, WORLD);
    CHECK(holds_composed(got, 0, n, rank + 1));

    memcpy(got, own, bytes);
    COLL(MPI_Exscan, MPI_Iexscan, send, got, n, map_type, composition, WORLD);
    CHECK(rank == 0 || holds_composed(got, 0, n, rank));

    for (int i = 0; i < n; i++)
        CHECK_EQ(own[i].shift, map_of(rank, i).shift);
    free(own);
    free(got);
}

static void reduce_scatter_block(int n, int in_place)
{
    struct map *own = maps(n * size), *got = maps(in_place ? n * size : n);
    COLL(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, in_place ? MPI_IN_PLACE : own, got, n,
         map_type, composition, WORLD);
    CHECK(holds_composed(got, rank * n, n, size));
    free(own);
    free(got);
}

static void reduce_scatter(int scale, int in_place)
{
    struct blocks b = lay_out(size, 0, scale);
    int first = 0, n = b.counts[rank];
    for (int p = 0; p < rank; p++)
        first += b.counts[p];
    struct map *own = maps(b.total), *got = maps(in_place ? b.total : n);
    void *send = in_place ? MPI_IN_PLACE : own;
    COLL_V(MPI_Reduce_scatter, MPI_Ireduce_scatter,
           (send, got, b.counts, map_type, composition, WORLD),
           (send, got, b.counts_c, map_type, composition, WORLD));
    CHECK(holds_composed(got, first, n, size));
    free(own);
    free(got);
}

static void sums(int n, int root)
{
    int *own = ints(n), *all = ints(n), *at_root = ints(n), wrong = 0;
    fill(own, n, rank, 0);
    COLL(MPI_Allreduce, MPI_Iallreduce, own, all, n, MPI_INT, MPI_SUM, WORLD);
    COLL(MPI_Reduce, MPI_Ireduce, own, at_root, n, MPI_INT, MPI_SUM, root, WORLD);
    for (int i = 0; i < n; i++) {
        int sum = item(size * (size - 1) / 2, 0, size * i);
        wrong += all[i] != sum || at_root[i] != (rank == root ? sum : UNTOUCHED);
    }
    CHECK_EQ(wrong, 0);
    CHECK(all[n] == UNTOUCHED && at_root[n] == UNTOUCHED);
    free(own);
    free(all);
    free(at_root);
}

/* Ties go to the lowest rank. The pair has padding, which is not part of the data. */
static void locations(int n)
{
    struct pair {
        double value;
        int owner;
    } *own = calloc((size_t)n, sizeof *own), *got = calloc((size_t)n, sizeof *got);
    int wrong = 0;
    for (int i = 0; i < n; i++) {
        own[i].value = rank >= i % size ? -i : 1;
        own[i].owner = rank;
    }
    COLL(MPI_Allreduce, MPI_Iallreduce, own, got, n, MPI_DOUBLE_INT, MPI_MINLOC, WORLD);
    for (int i = 0; i < n; i++)
        wrong += got[i].value != -i || got[i].owner != i % size;
    COLL(MPI_Allreduce, MPI_Iallreduce, own, got, n, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    for (int i = 0; i < n; i++)
        wrong += got[i].value != (i % size ? 1 : -i) || got[i].owner != 0;
    CHECK_EQ(wrong, 0);
    free(own);
    free(got);
}

/* These sums round differently in each order of addition. */
static void same_bits(int n)
{
    size_t bytes = (size_t)n * sizeof(double);
    double *own = malloc(bytes), *first = malloc(bytes), *again = malloc(bytes);
    for (int i = 0; i < n; i++)
        own[i] = ((rank + i) % 3 ? 1.0 : -1e9) / (rank * 7 + i + 3);
    COLL(MPI_Allreduce, MPI_Iallreduce, own, first, n, MPI_DOUBLE, MPI_SUM, WORLD);
    COLL(MPI_Allreduce, MPI_Iallreduce, own, again, n, MPI_DOUBLE, MPI_SUM, WORLD);
    CHECK(memcmp(first, again, bytes) == 0);
    MPI_Bcast(again, n, MPI_DOUBLE, size - 1, WORLD);
    CHECK(memcmp(first, again, bytes) == 0);
    free(own);
    free(first);
    free(again);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    MPI_Type_contiguous(2, MPI_UNSIGNED, &map_type);
    MPI_Type_commit(&map_type);
    MPI_Op_create(compose_op, 0, &composition);
    const int counts[] = {0, 1, 130, 2503};
    for (form = 0; form < FORMS; form++) {
        for (int i = 0; i < LENGTH(counts); i++) {
            int n = counts[i], root = (form + i) % size, in_place = (form / 3 + i) % 2;
            in_rank_order(n, root, in_place);
            reduce_scatter_block(n, in_place);
            reduce_scatter(n, in_place);
            sums(n, root);
        }
    }
    for (form = BLOCKING; form <= NONBLOCKING; form++) {
        in_rank_order(40009, size / 2, form);
        sums(200003, size - 1);
        for (int n = 3; n <= 30000; n *= 100) {
            locations(n);
            same_bits(n);
        }
    }
    MPI_Op_free(&composition);
    MPI_Type_free(&map_type);
    return test_end();
}
