/* Threads call MPI at once, and one that waits does not hold up the others. */
#include "p2p.h"

#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 3, ROUNDS = 30 };

struct task {
    void (*body)(int thread);
    int thread;
};

static void *run_task(void *task)
{
    ((struct task *)task)->body(((struct task *)task)->thread);
    return NULL;
}

static void in_threads(void (*body)(int thread))
{
    pthread_t threads[THREADS];
    struct task tasks[THREADS];
    for (int i = 0; i < THREADS; i++) {
        tasks[i] = (struct task){body, i};
        CHECK_EQ(pthread_create(&threads[i], NULL, run_task, &tasks[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_join(threads[i], NULL), 0);
}

static void a_ring_each(int thread)
{
    for (int round = 0; round < ROUNDS; round++) {
        int bytes = round % 10 == 9 ? LARGE / 4 : round;
        unsigned char *out = filled(bytes, thread + round);
        MPI_Request request;
        MPI_Isend(out, bytes, MPI_BYTE, next(), thread, WORLD, &request);
        recv_payload(bytes, thread + round, previous(), thread);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        free(out);
    }
}

/* Each thread has gone to sleep in MPI by the time that another thread of its rank sends. */
static void woken_by_a_sibling(int thread)
{
    if (thread > 0)
        CHECK_EQ(recv_int(rank, 10 + thread), thread);
    sleep_ms(10);
    int value = thread + 1;
    if (value < THREADS)
        MPI_Ssend(&value, 1, MPI_INT, rank, 10 + value, WORLD);
}

static atomic_int taken[THREADS * ROUNDS];

/* Matched probes give each message to exactly one thread. */
static void share_one_tag(int thread)
{
    for (int round = 0; round < ROUNDS; round++) {
        int out = thread * ROUNDS + round, in = -1;
        MPI_Request request;
        MPI_Message message;
        MPI_Isend(&out, 1, MPI_INT, next(), 20, WORLD, &request);
        MPI_Mprobe(MPI_ANY_SOURCE, 20, WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(&in, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
        CHECK_EQ(atomic_fetch_add(&taken[in], 1), 0);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static int query(void *state, MPI_Status *status)
{
    (void)state;
    MPI_Status_set_elements(status, MPI_BYTE, 0);
    return MPI_Status_set_cancelled(status, 0);
}

static int release(void *state)
{
    ++*(int *)state;
    return MPI_SUCCESS;
}

static int ignore_cancel(void *state, int complete)
{
    (void)state;
    (void)complete;
    return MPI_SUCCESS;
}

static MPI_Request generalized, never_matched;

/* No message arrives, so only the library itself can wake the two waiting threads. */
static void completed_by_a_sibling(int thread)
{
    MPI_Request request = thread == 1 ? generalized : never_matched;
    MPI_Status status;
    if (thread == 0) {
        sleep_ms(20);
        MPI_Grequest_complete(generalized);
        MPI_Cancel(&request);
    } else {
        MPI_Wait(&request, &status);
        CHECK_EQ(was_cancelled(&status), thread == 2);
    }
}

#if MPI_VERSION >= 4
static int parts[THREADS];
static MPI_Request partitioned[2];

static void a_partition_each(int thread)
{
    parts[thread] = 30 + thread;
    MPI_Pready(thread, partitioned[0]);
}

static void partitions_from_threads(void)
{
    int in[THREADS] = {0};
    MPI_Psend_init(parts, THREADS, 1, MPI_INT, next(), 30, WORLD, MPI_INFO_NULL, &partitioned[0]);
    MPI_Precv_init(in, THREADS, 1, MPI_INT, previous(), 30, WORLD, MPI_INFO_NULL, &partitioned[1]);
    MPI_Startall(2, partitioned);
    in_threads(a_partition_each);
    MPI_Waitall(2, partitioned, MPI_STATUSES_IGNORE);
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(in[i], 30 + i);
    MPI_Request_free(&partitioned[0]);
    MPI_Request_free(&partitioned[1]);
}
#endif

int main(int argc, char **argv)
{
    test_begin_threads(&argc, &argv, MPI_THREAD_MULTIPLE);
    in_threads(a_ring_each);
    in_threads(woken_by_a_sibling);
    in_threads(share_one_tag);

    int frees = 0, unused;
    MPI_Grequest_start(query, release, ignore_cancel, &frees, &generalized);
    MPI_Irecv(&unused, 1, MPI_INT, previous(), 99, WORLD, &never_matched);
    in_threads(completed_by_a_sibling);
    CHECK_EQ(frees, 1);
#if MPI_VERSION >= 4
    partitions_from_threads();
#endif
    return test_end();
}
