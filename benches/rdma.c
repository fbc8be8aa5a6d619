/* What a message costs between two ranks that share one RDMA port.
 *
 * usage: rdma PACKETS REGISTRATIONS, two files whose first numbers count those. It prints a line
 * for each case: its name, microseconds, packets, registrations, copies.
 * Compile it with -fno-builtin -rdynamic, so that libraries call its memcpy. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <time.h>

enum { WINDOW = 64, KIB = 1 << 10, MIB = 1 << 20, WARM_UP_ROUNDS = 40000 };
enum { PACKETS, REGISTRATIONS, COUNTERS };

/* Shorter copies are of headers, or may be compiled inline, so they are left out. */
enum { LEAST_COPY = 256 };
static _Atomic long copied;

void *memmove(void *to, const void *from, size_t bytes)
{
    if (bytes >= LEAST_COPY)
        copied += bytes;
    bcopy(from, to, bytes);
    return to;
}

void *memcpy(void *to, const void *from, size_t bytes)
{
    return memmove(to, from, bytes);
}

static int rank;
static char *out, *in;

/* A round of a case returns the number of messages that it sent. */
static int ping_pong(int bytes)
{
    if (rank == 0)
        MPI_Send(out, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(in, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(out, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    return 2;
}

static char *map(int bytes)
{
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        MPI_Abort(MPI_COMM_WORLD, 1);
    return memset(memory, 1, bytes);
}

/* No registration of an earlier round can serve. */
static int ping_pong_of_new_memory(int bytes)
{
    char *kept[] = {out, in};
    out = map(bytes), in = map(bytes);
    int messages = ping_pong(bytes);
    munmap(out, bytes), munmap(in, bytes);
    out = kept[0], in = kept[1];
    return messages;
}

static int stream(int bytes)
{
    MPI_Request requests[WINDOW];
    for (int i = 0; i < WINDOW; i++)
        if (rank == 0)
            MPI_Isend(out, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
        else
            MPI_Irecv(in + i * bytes, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    if (rank == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
    return WINDOW;
}

/* The pause lets the last acknowledgements go, and the kernel's copy of the counter expire. */
static long read_counter(const char *counter)
{
    long count;
    nanosleep(&(struct timespec){0, 50 * 1000 * 1000}, NULL);
    FILE *file = fopen(counter, "r");
    if (!file || (fscanf(file, "%*[^0-9]"), fscanf(file, "%ld", &count)) != 1) {
        fprintf(stderr, "cannot read %s\n", counter);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    fclose(file);
    return count;
}

static const struct bench_case {
    const char *name;
    int (*round)(int bytes);
    int bytes, rounds;
} cases[] = {
    {"ping-pong-8B", ping_pong, 8, 4000},
    {"stream-8B", stream, 8, 60},
    {"ping-pong-2KiB", ping_pong, 2 * KIB, 800},
    {"ping-pong-64KiB", ping_pong, 64 * KIB, 160},
    {"ping-pong-1MiB", ping_pong, MIB, 16},
    {"new-memory-1MiB", ping_pong_of_new_memory, MIB, 16},
};
enum { CASES = sizeof cases / sizeof *cases };

/* Returns the number of messages. */
static double repeat(const struct bench_case *c, int rounds)
{
    double messages = 0;
    for (int i = 0; i < rounds; i++)
        messages += c->round(c->bytes);
    return messages;
}

static double microseconds_per_message(const struct bench_case *c)
{
    repeat(c, c->rounds / 2);
    double start = MPI_Wtime(), messages = repeat(c, c->rounds);
    return (MPI_Wtime() - start) * 1e6 / messages;
}

/* Rank 1 only answers, so all between rank 0's two readings belongs to these rounds. */
static void count_and_print(const struct bench_case *c, double microseconds, char **counters)
{
    long counts[COUNTERS], copied_by_both;
    repeat(c, 2);
    for (int i = 0; rank == 0 && i < COUNTERS; i++)
        counts[i] = -read_counter(counters[i]);
    long copied_here = -copied;
    double messages = repeat(c, c->rounds / 4);
    copied_here += copied;
    for (int i = 0; rank == 0 && i < COUNTERS; i++)
        counts[i] += read_counter(counters[i]);
    ping_pong(0);
    MPI_Reduce(&copied_here, &copied_by_both, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank != 0)
        return;
    printf("%s %.1f %.2f %.2f ", c->name, microseconds, counts[PACKETS] / messages,
           counts[REGISTRATIONS] / messages);
    if (c->bytes < LEAST_COPY)
        puts("-");
    else
        printf("%.2f\n", copied_by_both / messages / c->bytes);
}

int main(int argc, char **argv)
{
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != 2 || argc != 1 + COUNTERS) {
        fprintf(stderr, "usage: mpirun -n 2 rdma PACKETS REGISTRATIONS\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    out = map(MIB), in = map(MIB);
    /* In the virtual machine, times take some busy seconds to settle. */
    repeat(&cases[0], WARM_UP_ROUNDS);
    /* The times come first, since counting has pauses in which a rank may go to sleep. */
    double times[CASES];
    for (int i = 0; i < CASES; i++)
        times[i] = microseconds_per_message(&cases[i]);
    for (int i = 0; i < CASES; i++)
        count_and_print(&cases[i], times[i], argv + 1);
    MPI_Finalize();
    return 0;
}
