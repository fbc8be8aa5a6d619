/* Threads make communicators and run collectives at once, each on a communicator of its own. */
#include "check.h"

#include <pthread.h>

enum { THREADS = 3, ROUNDS = 6 };

static MPI_Comm parents[THREADS];

static void *work(void *parent)
{
    int thread = (MPI_Comm *)parent - parents;
    for (int round = 0; round < ROUNDS; round++) {
        /* The threads of different ranks get here in different orders. */
        sleep_ms((rank + thread + round) % 2);
        MPI_Comm comm;
        MPI_Comm_dup(parents[thread], &comm);
        int sum = -1, value = rank == round % size ? thread + round : -1;
        MPI_Allreduce(&thread, &sum, 1, MPI_INT, MPI_SUM, comm);
        CHECK_EQ(sum, thread * size);
        MPI_Bcast(&value, 1, MPI_INT, round % size, comm);
        CHECK_EQ(value, thread + round);
        MPI_Comm_free(&comm);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    test_begin_threads(&argc, &argv, MPI_THREAD_MULTIPLE);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &parents[i]);
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, work, &parents[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        CHECK_EQ(pthread_join(threads[i], NULL), 0);
        MPI_Comm_free(&parents[i]);
    }
    return test_end();
}
