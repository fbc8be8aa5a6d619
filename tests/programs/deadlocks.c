/* Programs that never end. The tests find a call's line by the comment on it. */
#include "scenarios.h"

#include <pthread.h>

static int value;

static void wrong_tag(void)
{
    if (rank == 1)
        MPI_Send(&value, 1, MPI_INT, 0, 7, WORLD);
    else
        MPI_Recv(&value, 1, MPI_INT, 1, 8, WORLD, IGNORE); /* wrong tag */
}

static void wrong_communicator(void)
{
    MPI_Comm rows;
    MPI_Comm_dup(WORLD, &rows);
    MPI_Comm_set_name(rows, "rows");
    if (rank == 1)
        MPI_Ssend(&value, 1, MPI_INT, 0, 0, rows); /* on rows */
    else
        MPI_Probe(MPI_ANY_SOURCE, 0, WORLD, IGNORE); /* on world */
}

static void peer_finalized(void)
{
    if (rank > 0)
        MPI_Recv(&value, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, IGNORE); /* from the finalized */
}

static void skipped_barrier(void)
{
    if (rank == 0)
        MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, IGNORE); /* not the barrier */
    else
        MPI_Barrier(WORLD); /* the barrier */
}

static void pending_requests(void)
{
    static int values[5];
    MPI_Request requests[5];
    MPI_Issend(&value, 1, MPI_INT, next, 9, WORLD, &requests[0]);
    for (int i = 1; i < 5; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, previous, i, WORLD, &requests[i]);
    MPI_Waitall(5, requests, MPI_STATUSES_IGNORE); /* all of them */
}

static void receive_first(void)
{
    MPI_Recv(&value, 1, MPI_INT, previous, 0, WORLD, IGNORE); /* receive first */
}

static void others_compute(void)
{
    if (rank < 2)
        MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE); /* the pair */
    pause();
}

static void *rest(void *unused)
{
    pause();
    return unused;
}

static void with_a_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, rest, NULL);
    receive_first();
}

/* This is no deadlock: rank 1 might yet send. */
static void endless_loop(void)
{
    if (rank == 0)
        MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, IGNORE); /* waits for the loop */
    for (volatile int step = 0; rank == 1; step = !step) {} /* the loop */
    for (int found = 0; !found; usleep(100))
        MPI_Iprobe(1, 0, WORLD, &found, IGNORE);
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(wrong_tag),
        SCENARIO(wrong_communicator),
        SCENARIO(peer_finalized),
        SCENARIO(skipped_barrier),
        SCENARIO(pending_requests),
        SCENARIO(receive_first),
        SCENARIO(others_compute),
        SCENARIO(endless_loop),
        {"funneled", with_a_thread, MPI_THREAD_FUNNELED},
        {"multiple_without_threads", receive_first, MPI_THREAD_MULTIPLE},
        {0},
    };
    return run_scenario(scenarios, argc, argv);
}
