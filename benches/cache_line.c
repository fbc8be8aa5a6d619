/* The floor under shared-memory latency: two threads pass a number back and forth, with no MPI.
 *
 * Prints the microseconds one way. Each direction has its own cache line, as in a message channel.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

enum { TRIPS_PER_BATCH = 1000, STOP = -1 };
static const double SECONDS = 0.05;

static struct {
    _Alignas(128) atomic_long value;
} there, back;

static cpu_set_t allowed;

static void pin_to_allowed_core(int index)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &allowed) && index-- == 0)
            CPU_SET(core, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static long await_change(atomic_long *line, long old)
{
    long value;
    while ((value = atomic_load_explicit(line, memory_order_acquire)) == old)
        continue;
    return value;
}

static void *echo(void *unused)
{
    pin_to_allowed_core(1);
    for (long value = 0; value != STOP;) {
        value = await_change(&there.value, value);
        atomic_store_explicit(&back.value, value, memory_order_release);
    }
    return unused;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

/* Returns the number of trips so far. */
static long batch(long trips)
{
    for (long end = trips + TRIPS_PER_BATCH; trips < end;) {
        atomic_store_explicit(&there.value, trips + 1, memory_order_release);
        trips = await_change(&back.value, trips);
    }
    return trips;
}

int main(void)
{
    pthread_t thread;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2 ||
        pthread_create(&thread, NULL, echo, NULL) != 0) {
        fputs("cache_line: it takes two threads on two cores\n", stderr);
        return 1;
    }
    pin_to_allowed_core(0);
    long trips = batch(0);
    double start = now();
    while (now() - start < SECONDS)
        trips = batch(trips);
    printf("cache-line %.6g\n", (now() - start) / (2 * (trips - TRIPS_PER_BATCH)) * 1e6);
    atomic_store(&there.value, STOP);
    return pthread_join(thread, NULL);
}
