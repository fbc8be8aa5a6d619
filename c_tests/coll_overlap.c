/* Collectives that are under way at once, or beside other traffic. */
#include "coll.h"

/* The last rank hears from no other until it enters the barrier. */
static void barrier_holds_everyone(void)
{
    int last = size - 1, early = 0;
    for (int i = 0; rank == last && i < 200 && !early; i++)
        MPI_Iprobe(MPI_ANY_SOURCE, form, WORLD, &early, MPI_STATUS_IGNORE);
    CHECK(!early);
    if (form == BLOCKING)
        finish(MPI_Barrier(WORLD));
    else if (form == NONBLOCKING)
        finish(MPI_Ibarrier(WORLD, &form_request));
#if MPI_VERSION >= 4
    else
        finish(MPI_Barrier_init(WORLD, MPI_INFO_NULL, &form_request));
#endif
    if (rank != last)
        MPI_Send(NULL, 0, MPI_INT, last, form, WORLD);
    for (int p = 0; rank == last && p < last; p++)
        MPI_Recv(NULL, 0, MPI_INT, p, form, WORLD, MPI_STATUS_IGNORE);
}

/* Each rank finishes them in an order of its own, with a blocking one in between. */
static void many_at_once(void)
{
    enum { AT_ONCE = 100 };
    MPI_Request requests[AT_ONCE];
    int values[AT_ONCE], ranks = 1;
    for (int i = 0; i < AT_ONCE; i++) {
        values[i] = i + rank;
        if (i % 2)
            MPI_Ibcast(&values[i], 1, MPI_INT, i % size, WORLD, &requests[i]);
        else
            MPI_Iallreduce(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_MAX, WORLD, &requests[i]);
    }
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQ(ranks, size);
    for (int turn = 0; turn < AT_ONCE; turn++) {
        int i = (AT_ONCE - turn + 13 * rank) % AT_ONCE;
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        CHECK_EQ(values[i], i + (i % 2 ? i % size : size - 1));
    }
}

/* A root may run far ahead of the others, and must not overwrite what they have yet to read. */
static void run_ahead(void)
{
    enum { LONGEST = 9000 };
    int *data = ints(LONGEST);
    for (int i = 0; i < 300; i++) {
        int n = i % 3 ? 2 : 1 + i * 997 % LONGEST, root = i / 100 % size;
        if (rank == root)
            fill(data, n, i, 0);
        MPI_Bcast(data, n, MPI_INT, root, WORLD);
        CHECK(holds(data, n, i, 0));
    }
    for (int i = 0; i < 200; i++) {
        int sum = 0;
        MPI_Reduce(&i, &sum, 1, MPI_INT, MPI_SUM, 0, WORLD);
        CHECK_EQ(sum, rank == 0 ? i * size : 0);
    }
    free(data);
}

/* A wildcard receive takes nothing of a collective's, and moves on while a rank waits in one. */
static void beside_messages(void)
{
    enum { LARGE = 200000 };
    int *out = ints(LARGE), *in = ints(LARGE), previous = (rank + size - 1) % size;
    MPI_Request request;
    fill(out, LARGE, rank, 0);
    MPI_Irecv(in, LARGE, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    MPI_Barrier(WORLD);
    MPI_Ssend(out, LARGE, MPI_INT, (rank + 1) % size, 9, WORLD);
    MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(holds(in, LARGE, previous, 0));
    free(out);
    free(in);
}

/* More communicators than any pool of shared memory serves, twice, so that it is reused. */
static void many_communicators(void)
{
    MPI_Comm comms[24];
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < LENGTH(comms); i++)
            MPI_Comm_split(WORLD, i % 3 ? 0 : rank % 2, i % 2 ? -rank : rank, &comms[i]);
        for (int i = 0; i < LENGTH(comms); i++) {
            int members, sum = i;
            MPI_Comm_size(comms[i], &members);
            MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comms[i]);
            CHECK_EQ(sum, i * members);
        }
        for (int i = 0; i < LENGTH(comms); i++) {
            int own, value;
            MPI_Comm_rank(comms[i], &own);
            value = i + own;
            MPI_Bcast(&value, 1, MPI_INT, 0, comms[i]);
            CHECK_EQ(value, i);
            MPI_Comm_free(&comms[i]);
        }
    }
}

static void outliving_their_handles(void)
{
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Op op;
    MPI_Request request;
    struct map own = map_of(rank, 0), got;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Type_contiguous(2, MPI_UNSIGNED, &type);
    MPI_Type_commit(&type);
    MPI_Op_create(compose_op, 0, &op);
    MPI_Iallreduce(&own, &got, 1, type, op, comm, &request);
    MPI_Op_free(&op);
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(holds_composed(&got, 0, 1, size));
}

#if MPI_VERSION >= 4
/* Persistent collectives match by the order of their making, not of their starting. */
static void persistent_out_of_order(void)
{
    enum { MADE = 3 };
    MPI_Request requests[MADE];
    int own[MADE], sums[MADE];
    for (int i = 0; i < MADE; i++)
        MPI_Allreduce_init(&own[i], &sums[i], 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL,
                           &requests[i]);
    for (int round = 0; round < 30; round++) {
        for (int turn = 0; turn < MADE; turn++) {
            int i = (turn + rank) % MADE;
            own[i] = 100 * round + i;
            MPI_Start(&requests[i]);
        }
        for (int i = 0; i < 3; i++)
            MPI_Barrier(WORLD);
        for (int i = 0; i < MADE; i++) {
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
            CHECK_EQ(sums[i], (100 * round + i) * size);
        }
    }
    for (int i = 0; i < MADE; i++)
        MPI_Request_free(&requests[i]);
}
#endif

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    for (form = 0; form < FORMS && form <= PERSISTENT; form++)
        barrier_holds_everyone();
    many_at_once();
    run_ahead();
    beside_messages();
    many_communicators();
    outliving_their_handles();
#if MPI_VERSION >= 4
    persistent_out_of_order();
#endif
    return test_end();
}
