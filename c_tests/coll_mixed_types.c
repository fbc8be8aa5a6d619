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

static int counts[MAX_RANKS], displs[MAX_RANKS], bytes[MAX_RANKS];
static MPI_Datatype types[MAX_RANKS];

static void describe_blocks(void)
{
    for (int block = 0; block < MAX_RANKS; block++) {
        counts[block] = count;
        displs[block] = block * count;
        bytes[block] = displs[block] * stride * (int)sizeof(int);
        types[block] = type;
    }
}

/* The arrays are ints, so there is no large-count form to call. */
#define V_FORM(Name, Iname, ...)                                                                   \
    finish(form == BLOCKING ? Name(__VA_ARGS__) : Iname(__VA_ARGS__, &form_request))

static void move_described_blocks(int root)
{
    write_block(out, 0, rank, 1);
    V_FORM(MPI_Gatherv, MPI_Igatherv, out, count, type, in, counts, displs, type, root, WORLD);
    for (int from = 0; from < size && rank == root; from++)
        take_block(from, from, 1);

    for (int to = 0; to < size; to++)
        write_block(out, to, rank, to);
    V_FORM(MPI_Scatterv, MPI_Iscatterv, out, counts, displs, type, in, count, type, root, WORLD);
    take_block(0, root, rank);
    V_FORM(MPI_Alltoallv, MPI_Ialltoallv, out, counts, displs, type, in, counts, displs, type, WORLD);
    for (int from = 0; from < size; from++)
        take_block(from, from, rank);
    V_FORM(MPI_Alltoallw, MPI_Ialltoallw, out, counts, bytes, types, in, counts, bytes, types, WORLD);
    for (int from = 0; from < size; from++)
        take_block(from, from, rank);
}

/* The ends of the line have one neighbour. */
static void take_from_neighbours(int is_allgather)
{
    for (int side = 0, from = rank - 1; side < 2; side++, from += 2)
        if (from >= 0 && from < size)
            take_block(side, from, is_allgather ? 0 : 1 - side);
}

static void move_along(MPI_Comm line)
{
    for (int side = 0; side < 2; side++)
        write_block(out, side, rank, side);
    COLL(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, out, count, type, in, count, type, line);
    take_from_neighbours(1);
    COLL(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, out, count, type, in, count, type, line);
    take_from_neighbours(0);
    V_FORM(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, out, counts, displs, type, in, counts,
           displs, type, line);
    take_from_neighbours(0);
}

/* A complex number is two of the reals that a library may sum it as. */
static void scatter_complex_sums(void)
{
    double terms[MAX_RANKS][2], sum[2];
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
    const int lengths[] = {1, 28, 29, 512, 513, 1023, 1024, LONGEST - 1, LONGEST};
    MPI_Datatype spaced;
    MPI_Comm line;
    test_begin(&argc, &argv);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_Cart_create(WORLD, 1, &size, (int[]){0}, 0, &line);
    CHECK(size <= MAX_RANKS);
    out = ints(2 * LONGEST * (size + 1));
    in = ints(2 * LONGEST * (size + 1));
    for (int round = 0; round < 2 * LENGTH(lengths); round++)
        for (form = BLOCKING; form <= NONBLOCKING; form++) {
            count = lengths[round / 2];
            stride = 1 + (rank + round) % 2;
            type = stride == 1 ? MPI_INT : spaced;
            move_data(round / 2 % size);
            describe_blocks();
            move_described_blocks(round / 2 % size);
            move_along(line);
            scatter_complex_sums();
            scatter_least_in_place();
        }
    MPI_Comm_free(&line);
    MPI_Type_free(&spaced);
    free(out);
    free(in);
    return test_end();
}
