/* Scenarios that are particular to RDMA, for Soft-RoCE and for tests/mock_verbs. Each argument
 * names one. */
#define _GNU_SOURCE
#include "rdma_memory.h"
#include "rdma_windows.h"

static void sizes_up_to(size_t longest)
{
    unsigned long *data = test_alloc(longest);
    transfer(data, 0, 0);
    for (size_t bytes = 16; bytes <= longest; bytes *= 4)
        transfer(data, bytes, bytes);
    free(data);
}

/* Everyone sends far more than its credits allow to a rank that takes nothing at first: for a second,
 * or until its SRQ is full. Meeting them all pins no memory there. */
static void flood(int until_full)
{
    enum { LONGEST = 2500 };
    static int data[LONGEST];
    long pinned = pinned_kib();
    for (int to = 1; to < size && rank == 0; to++)
        MPI_Ssend(NULL, 0, MPI_BYTE, to, 1, WORLD);
    if (rank == 0) {
        CHECK(!is_on_mock() || pinned_kib() <= pinned);
        ask_mock("mock_verbs_toggle_completions");
        CHECK(!is_on_mock() || symlink("begun", "flood") == 0);
        for (int ms = 0; until_full ? !ask_mock("mock_verbs_srq_is_full") : ms < 1000; ms++)
            sleep_ms(1);
        ask_mock("mock_verbs_toggle_completions");
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE);
        while (is_on_mock() && readlink("flood", (char *)data, 1) < 0)
            sleep_ms(1);
    }
    for (int i = 0; i < 9000 / (size - 1); i++) {
        int count = i % 50 == 0 ? LONGEST : 1 + i % 100;
        if (rank > 0) {
            data[0] = data[count - 1] = i * size + rank;
            MPI_Send(data, count, MPI_INT, 0, 0, WORLD);
        }
        for (int from = 1; from < size && rank == 0; from++) {
            MPI_Recv(data, LONGEST, MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK_EQ(data[0], i * size + from);
            CHECK_EQ(data[count - 1], data[0]);
        }
    }
    if (rank == 0)
        unlink("flood");
}

/* Every length around the limits on inline data, each sent while earlier ones are in flight. */
static void short_messages(void)
{
    enum { LONGEST = 300 };
    for (int bytes = 0; bytes <= LONGEST; bytes++) {
        if (rank == 0)
            send_payload(bytes, bytes, last(), 0);
        if (rank == last())
            recv_payload(bytes, bytes, 0, 0);
    }
}

/* More sends than there are credits complete, and must arrive though their sender never calls
 * MPI again: the receiver ends the job. */
static void abandon(void)
{
    enum { MESSAGES = 1000 };
    if (rank == last())
        sleep_ms(1000);
    for (int i = 0; i < MESSAGES; i++) {
        int value = i;
        if (rank == 0)
            MPI_Send(&value, 1, MPI_INT, last(), 0, WORLD);
        if (rank == last())
            MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(value, i);
    }
    if (rank == last())
        MPI_Abort(WORLD, 42);
    for (;;)
        pause();
}

/* A rank that waits for seconds uses its core for a small part of them. */
static void wait_asleep(void)
{
    clock_t start = clock();
    if (rank == 0)
        sleep_ms(3000);
    MPI_Barrier(WORLD);
    CHECK(clock() - start < CLOCKS_PER_SEC);
}

static void alltoall(void)
{
    unsigned char *out = test_alloc((size_t)LARGE * size), *in = test_alloc((size_t)LARGE * size);
    for (int bytes = 3; bytes < LARGE; bytes *= 300) {
        for (int to = 0; to < size; to++)
            fill(out + to * bytes, bytes, rank * size + to);
        MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD);
        for (int from = 0; from < size; from++)
            CHECK(holds(in + from * bytes, bytes, from * size + rank));
    }
    free(out);
    free(in);
}

__attribute__((noipa)) void measured(int sends)
{
    for (long i = 0; i < sends; i++)
        MPI_Send(&i, 1, MPI_LONG, 1, 0, WORLD);
}

/* Batches of 20 sends that never wait. Rank 0 sends nothing else meanwhile. */
static void send_batches(int batches)
{
    enum { BATCH = 20 };
    for (int batch = 0; batch < batches; batch++) {
        if (rank == 0) {
            measured(BATCH);
            MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
        } else {
            for (long i = 0, value; i < BATCH; i++)
                MPI_Recv(&value, 1, MPI_LONG, 0, 0, WORLD, MPI_STATUS_IGNORE);
            MPI_Send(NULL, 0, MPI_BYTE, 0, 0, WORLD);
        }
    }
}

__attribute__((noipa)) void thousand_sends(void) { send_batches(50); }

/* For callgrind. The first batches warm up. */
static void short_sends(void)
{
    send_batches(20);
    thousand_sends();
}

/* Each rank meets the next only after it has met the one before. */
static void chain(void)
{
    if (rank > 0)
        MPI_Recv(NULL, 0, MPI_BYTE, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank < last())
        MPI_Send(NULL, 0, MPI_BYTE, rank + 1, 0, WORLD);
}

static void run_sabotage(void)
{
    if (rank == 0) {
        CHECK_EQ(system(getenv("SABOTAGE")), 0);
        printf("sabotaged\n");
    }
}

/* Breaks the network while messages of all kinds are on their way, and goes on. */
static void survive(void)
{
    unsigned char *out = filled(MIB, rank), *in = test_alloc(MIB);
    MPI_Request requests[2];
    MPI_Isend(out, MIB, MPI_BYTE, next(), 2, WORLD, &requests[0]);
    short_messages();
    run_sabotage();
    MPI_Irecv(in, MIB, MPI_BYTE, previous(), 2, WORLD, &requests[1]);
    short_messages();
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(holds(in, MIB, previous()));
    alltoall();
    free(out);
    free(in);
}

/* A send fails after it has completed. Its sender never calls MPI again, and the receiver ends the job. */
static void break_and_abandon(void)
{
    run_sabotage();
    if (rank == 0)
        send_payload(100, 1, last(), 0);
    if (rank == last()) {
        recv_payload(100, 1, 0, 0);
        MPI_Abort(WORLD, 42);
    }
    for (;;)
        pause();
}

/* Runs a command that breaks the network, and goes on talking, or just waits. */
static void sabotage(int keep_talking)
{
    run_sabotage();
    while (keep_talking)
        alltoall();
    for (;;)
        pause();
}

static void up_to_64_mib(void) { sizes_up_to(64 * MIB); }
static void up_to_4_mib(void) { sizes_up_to(4 * MIB); }
static void flood_for_a_second(void) { flood(0); }
static void flood_until_full(void) { flood(1); }
static void break_busy(void) { sabotage(1); }
static void break_idle(void) { sabotage(0); }

static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    {"64MiB", up_to_64_mib},
    {"4MiB", up_to_4_mib},
    {"short", short_messages},
    {"short-sends", short_sends},
    {"medium", medium},
    {"resend", resend},
    {"remap", remap},
    {"grow", grow},
    {"truncate", truncate_file},
    {"many-buffers", many_buffers},
    {"new-buffers", new_buffers},
    {"free", free_and_compute},
    {"cancel", cancel},
    {"fork", fork_in_flight},
    {"fork-between", fork_between_sends},
    {"flood", flood_for_a_second},
    {"overflow", flood_until_full},
    {"abandon", abandon},
    {"sleep", wait_asleep},
    {"stopped", stopped_target},
    {"count", count_together},
    {"below-zero", below_zero},
    {"survive", survive},
    {"break-abandon", break_and_abandon},
    {"break-busy", break_busy},
    {"break-idle", break_idle},
};

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    /* This comes before the first message, which opens the device. */
    if (getenv("CLOSE_STDIO"))
        CHECK(close(STDIN_FILENO) == 0 && close(STDOUT_FILENO) == 0);
    chain();
    if (size <= 8)
        alltoall();
    MPI_Barrier(WORLD);
    for (char **name = argv + 1; *name; name++) {
        size_t i = 0, count = sizeof scenarios / sizeof *scenarios;
        while (i < count && strcmp(scenarios[i].name, *name) != 0)
            i++;
        CHECK(i < count);
        scenarios[i].run();
        MPI_Barrier(WORLD);
    }
    /* The process then lasts for as long as any thread of the library. */
    if (getenv("END_MAIN_THREAD") && test_end() == 0)
        pthread_exit(NULL);
    return test_end();
}
