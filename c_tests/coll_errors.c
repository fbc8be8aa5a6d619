/* Bad arguments to collectives. Every rank makes the same mistake, and the communicator works
 * afterwards.
 *
 * Suite: not on peers: they may be built not to check arguments. */
#include "coll.h"

static void bad_blocks_and_buffers(int *out, int *in)
{
    struct blocks b = lay_out(size, 0, 0), bad = b;
    bad.counts[size - 1] = -1;
    bad.types[size - 1] = MPI_DATATYPE_NULL;
    CHECK_CLASS(
        MPI_Alltoallv(out, b.counts, b.displs, MPI_INT, in, bad.counts, b.displs, MPI_INT, WORLD),
        MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Reduce_scatter(out, in, bad.counts, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
    bad.counts[size - 1] = 1;
    CHECK_CLASS(
        MPI_Alltoallw(out, b.counts, b.bytes, b.types, in, bad.counts, b.bytes, bad.types, WORLD),
        MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Allgatherv(out, 0, MPI_INT, in, NULL, b.displs, MPI_INT, WORLD), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Ibarrier(WORLD, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Bcast(NULL, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Alltoall(in, 1, MPI_INT, in, 1, MPI_INT, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Allgather(out, 2, MPI_INT, in, 1, MPI_INT, WORLD), MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPI_Alltoall(out, 1, MPI_INT, in, 2, MPI_INT, WORLD), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Allreduce(out, in, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP);
    CHECK_CLASS(MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    int *out = ints(2 * size), *in = ints(2 * size);
    double real = 1, result;
    MPI_Request request;
    MPI_Datatype uncommitted;
    MPI_Type_contiguous(2, MPI_INT, &uncommitted);

    CHECK_CLASS(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Bcast(out, 1, MPI_INT, size, WORLD), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Bcast(out, 1, MPI_INT, MPI_ROOT, WORLD), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Ibcast(out, 1, MPI_INT, -99, WORLD, &request), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Gather(out, 1, MPI_INT, in, 1, MPI_INT, size, WORLD), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Scatter(out, 1, MPI_INT, in, 1, MPI_INT, size, WORLD), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Reduce(out, in, 1, MPI_INT, MPI_SUM, size, WORLD), MPI_ERR_ROOT);

    CHECK_CLASS(MPI_Bcast(out, -1, MPI_INT, 0, WORLD), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Allreduce(out, in, -1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Alltoall(out, 1, MPI_INT, in, -1, MPI_INT, WORLD), MPI_ERR_COUNT);

    CHECK_CLASS(MPI_Bcast(out, 1, MPI_DATATYPE_NULL, 0, WORLD), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Allgather(out, 1, uncommitted, in, 1, uncommitted, WORLD), MPI_ERR_TYPE);

    CHECK_CLASS(MPI_Allreduce(out, in, 1, MPI_INT, MPI_OP_NULL, WORLD), MPI_ERR_OP);
    CHECK_CLASS(MPI_Allreduce(&real, &result, 1, MPI_DOUBLE, MPI_BXOR, WORLD), MPI_ERR_OP);
    CHECK_CLASS(MPI_Scan(out, in, 1, MPI_INT, MPI_MINLOC, WORLD), MPI_ERR_OP);

    CHECK_CLASS(MPI_Allreduce(out, out, 2, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Allreduce(out, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    bad_blocks_and_buffers(out, in);

    int ranks = 1;
    CHECK_EQ(MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    CHECK_EQ(ranks, size);
    CHECK_EQ(in[0], UNTOUCHED);
    MPI_Type_free(&uncommitted);
    free(out);
    free(in);
    return test_end();
}
