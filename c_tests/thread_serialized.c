/* Below MPI_THREAD_MULTIPLE threads take turns, and one may finish what another began. */
#include "p2p.h"

#include <pthread.h>

static int value = -1;
static MPI_Request request;

static void *finish_the_exchange(void *unused)
{
    int is_main = -1;
    MPI_Is_thread_main(&is_main);
    CHECK_EQ(is_main, 0);
    send_int(rank, next(), 0);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return unused;
}

int main(int argc, char **argv)
{
    test_begin_threads(&argc, &argv, MPI_THREAD_SERIALIZED);
    int level = -1, is_main = 0;
    MPI_Query_thread(&level);
    MPI_Is_thread_main(&is_main);
    CHECK(level >= MPI_THREAD_SERIALIZED && is_main);

    MPI_Irecv(&value, 1, MPI_INT, previous(), 0, WORLD, &request);
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, finish_the_exchange, NULL), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    CHECK_EQ(value, previous());
    return test_end();
}
