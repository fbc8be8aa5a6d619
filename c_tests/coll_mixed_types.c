/* Ranks give the same data in different datatypes, at the lengths where libraries change algorithm.
 * A rank with plain data may take a shorter way than one with gaps, and they must still meet. */
#include "coll.h"

enum { LONGEST = 8192 };

/* A block is `count` of `type`, whose ints are `stride` apart on this rank. */
static int count, stride, *out, *in;
static MPI_Datatype type;

static void write_block(int *buffer, int block, int from, int to)
{
    for (int i = 0; i < count; i++)
        buffer[(block * count + i) * stride] = item(from, to, i);
}

static void take_block(int block, int from, int to)
{
    for (int i = 0; i < count; i++) {
        CHECK_EQ(in[(block * count + i) * stride], item(from, to, i));
        in[(block * count + i) * stride] = UNTOUCHED;
    }
}

static void move_data(int root)
{
    if (rank == root)
        write_block(in, 0, root, 0);
    COLL(MPI_Bcast, MPI_Ibcast, in, count, type, root, WORLD);
    take_block(0, root, 0);

    write_block(out, 0, rank, 1);
    COLL(MPI_Gather, MPI_Igather, out, count, type, in, count, type, root, WORLD);
    for (int from = 0; from < size && rank == root; from++)
        take_block(from, from, 1);
    COLL(MPI_Allgather, MPI_Iallgather, out, count, type, in, count, type, WORLD);
    for (int from = 0; from < size; from++)
        take_block(from, from, 1);

    for (int to = 0; to < size; to++)
        write_block(out, to, rank, to);
    COLL(MPI_Scatter, MPI_Iscatter, out, count, type, in, count, type, root, WORLD);
    take_block(0, root, rank);
    COLL(MPI_Alltoall, MPI_Ialltoall, out, count, type, in, count, type, WORLD);
    for (int from = 0; from < size; from++)
        take_block(from, from, rank);
}

/* A complex number is two of the reals that a library may sum it as. */
static void scatter_complex_sums(void)
{
    double terms[MAX_RANKS][2], sum[2];
    CHECK(size <= MAX_RANKS);
    for (int to = 0; to < size; to++)
        terms[to][0] = to, terms[to][1] = -2 * to;
    COLL(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, terms, sum, 1, MPI_C_DOUBLE_COMPLEX,
         MPI_SUM, WORLD);
    CHECK(sum[0] == rank * size && sum[1] == -2 * rank * size);
}

/* One pair has no gap, but an array of them has. */
static void scatter_least_in_place(void)
{
    struct {
        double value;
        int owner;
    } pairs[MAX_RANKS];
    for (int to = 0; to < size; to++)
        pairs[to].value = rank != to, pairs[to].owner = rank;
    COLL(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, MPI_IN_PLACE, pairs, 1, MPI_DOUBLE_INT,
         MPI_MINLOC, WORLD);
    CHECK(pairs[0].value == 0 && pairs[0].owner == rank);
}

int main(int argc, char **argv)
{
    const int counts[] = {1, 28, 29, 512, 513, 1023, 1024, LONGEST - 1, LONGEST};
    MPI_Datatype spaced;
    test_begin(&argc, &argv);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    out = ints(2 * LONGEST * size);
    in = ints(2 * LONGEST * size);
    for (int round = 0; round < 2 * LENGTH(counts); round++)
        for (form = BLOCKING; form <= NONBLOCKING; form++) {
            count = counts[round / 2];
            stride = 1 + (rank + round) % 2;
            type = stride == 1 ? MPI_INT : spaced;
            move_data(round / 2 % size);
            scatter_complex_sums();
            scatter_least_in_place();
        }
    MPI_Type_free(&spaced);
    free(out);
    free(in);
    return test_end();
}
