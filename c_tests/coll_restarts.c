/* Persistent collectives that start many times, with new data each time. The first start may take
 * another way than the later ones, and a rank that only sends may run far ahead. */
#include "coll.h"

enum { STARTS = 140, N = 3 };

#if MPI_VERSION >= 4
static int *out, *in, round_number;
static MPI_Request request;

/* Runs the request once more on new data, or else frees it. */
static int ran_again(void)
{
    if (++round_number % STARTS == 0) {
        MPI_Request_free(&request);
        return 0;
    }
    for (int to = 0; to < size; to++)
        fill(out + to * N, N, rank, round_number + to);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return 1;
}

static void check_block_from_each(int to)
{
    for (int from = 0; from < size; from++)
        CHECK(holds(in + from * N, N, from, round_number + to));
}

/* The greatest item of the first ranks is that of the last of them. */
static void check_greatest_of(int ranks) { CHECK(ranks == 0 || holds(in, N, ranks - 1, round_number)); }

static void restart_each(int root)
{
    const MPI_Info none = MPI_INFO_NULL;
    MPI_Bcast_init(out, N, MPI_INT, root, WORLD, none, &request);
    while (ran_again())
        CHECK(holds(out, N, root, round_number));
    MPI_Scatter_init(out, N, MPI_INT, in, N, MPI_INT, root, WORLD, none, &request);
    while (ran_again())
        CHECK(holds(in, N, root, round_number + rank));
    MPI_Gather_init(out, N, MPI_INT, in, N, MPI_INT, root, WORLD, none, &request);
    while (ran_again())
        if (rank == root)
            check_block_from_each(0);
    MPI_Allgather_init(out, N, MPI_INT, in, N, MPI_INT, WORLD, none, &request);
    while (ran_again())
        check_block_from_each(0);
    MPI_Alltoall_init(out, N, MPI_INT, in, N, MPI_INT, WORLD, none, &request);
    while (ran_again())
        check_block_from_each(rank);
    MPI_Reduce_init(out, in, N, MPI_INT, MPI_MAX, root, WORLD, none, &request);
    while (ran_again())
        check_greatest_of(rank == root ? size : 0);
    MPI_Allreduce_init(out, in, N, MPI_INT, MPI_MAX, WORLD, none, &request);
    while (ran_again())
        check_greatest_of(size);
    MPI_Scan_init(out, in, N, MPI_INT, MPI_MAX, WORLD, none, &request);
    while (ran_again())
        check_greatest_of(rank + 1);
    MPI_Exscan_init(out, in, N, MPI_INT, MPI_MAX, WORLD, none, &request);
    while (ran_again())
        check_greatest_of(rank);
}
#endif

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
#if MPI_VERSION >= 4
    out = ints(size * N), in = ints(size * N);
    restart_each(size / 2);
    free(out);
    free(in);
#endif
    return test_end();
}
