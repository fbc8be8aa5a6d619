/* Scenarios on the registration of the program's memory. The mock reads memory by its address, so
 * only a real device sends stale pages. On the mock the registrations are counted instead. */
#include "rdma.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

static long registrations(void) { return ask_mock("mock_verbs_registrations"); }

static void *map_at(void *address, size_t bytes)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0);
    void *mapped = mmap(address, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    CHECK(mapped != MAP_FAILED);
    return mapped;
}

/* A buffer stays pinned, and neither it nor any part of it is registered again. */
static void resend(void)
{
    unsigned long *data = map_at(NULL, MIB);
    long before = pinned_kib();
    transfer(data, MIB, 0);
    long pinned = pinned_kib(), registered = registrations();
    CHECK(pinned > before);
    for (int round = 1; round < 9; round++)
        transfer(data + round % 2 * 1000, round % 2 ? MIB / 2 : MIB, round);
    CHECK_EQ(pinned_kib(), pinned);
    CHECK_EQ(registrations(), registered);
    munmap(data, MIB);
}

/* Medium messages whose receives are posted. */
static void medium(void)
{
    enum { BYTES = 32 << 10 };
    unsigned char *data = filled(BYTES, rank);
    for (int round = 0; round < 64; round++) {
        MPI_Request receive = MPI_REQUEST_NULL;
        if (rank == last())
            MPI_Irecv(data, BYTES, MPI_BYTE, 0, 0, WORLD, &receive);
        MPI_Barrier(WORLD);
        if (rank == 0)
            MPI_Send(data, BYTES, MPI_BYTE, last(), 0, WORLD);
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
    }
    CHECK(rank != last() || holds(data, BYTES, 0));
    free(data);
}

static void *unmap_and_map(void *data)
{
    munmap(data, MIB);
    return map_at(data, MIB);
}

/* The same addresses get new pages in every way that there is, and the old ones are unpinned. */
static void remap(void)
{
    char *data = map_at(NULL, MIB);
    transfer((void *)data, MIB, 0);
    long pinned = pinned_kib();
    for (int way = 1; way <= 7; way++) {
        pthread_t thread;
        long registered = registrations();
        if (way == 1)
            map_at(data, MIB);
        if (way == 2)
            map_at(data + MIB / 2, getpagesize());
        if (way == 3)
            unmap_and_map(data);
        if (way == 4)
            CHECK(pthread_create(&thread, NULL, unmap_and_map, data) == 0 &&
                  pthread_join(thread, NULL) == 0);
        if (way == 5)
            CHECK_EQ(madvise(data, MIB, MADV_DONTNEED), 0);
        if (way == 6)
            CHECK(mremap(map_at(NULL, MIB), MIB, MIB, MREMAP_MAYMOVE | MREMAP_FIXED, data) == data);
        /* More events than the library keeps. */
        for (int i = 0; way == 7 && i < 1000; i++)
            CHECK_EQ(madvise(data, getpagesize(), MADV_DONTNEED), 0);
        transfer((void *)data, MIB, way);
        CHECK(!is_on_mock() || registrations() > registered);
        CHECK(pinned_kib() <= pinned);
    }
    munmap(data, MIB);
}

/* Memory that is freed is unpinned with no further call. */
static void free_and_compute(void)
{
    void *data = map_at(NULL, MIB);
    transfer(data, MIB, 0);
    MPI_Barrier(WORLD);
    long pinned = pinned_kib();
    munmap(data, MIB);
    for (int naps = 0; naps < 300 && pinned_kib() >= pinned; naps++)
        usleep(100000);
    CHECK(pinned_kib() < pinned);
}

/* A program that keeps ever more buffers does not get a mapping for each. */
static void new_buffers(void)
{
    enum { BUFFERS = 6000, BYTES = 32 << 10 };
    for (int i = 0; i < BUFFERS; i++)
        transfer(map_at(NULL, BYTES), BYTES, i);
    int mappings = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int next; (next = getc(maps)) != EOF;)
        mappings += next == '\n';
    fclose(maps);
    CHECK(mappings < 5000);
}

/* Sending a part of a mapping must not keep it from growing. */
static void grow(void)
{
    char *data = map_at(NULL, 3 * MIB);
    transfer((void *)(data + MIB), MIB, 1);
    data = mremap(data, 3 * MIB, 64 * MIB, MREMAP_MAYMOVE);
    CHECK(data != MAP_FAILED);
    transfer((void *)(data + MIB), MIB, 2);
    munmap(data, 64 * MIB);
}

/* A file loses its pages with no call on its mapping. */
static void truncate_file(void)
{
    int file = memfd_create("buffer", 0);
    void *data = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    for (int round = 0; round < 2; round++) {
        long registered = registrations();
        CHECK(ftruncate(file, 0) == 0 && ftruncate(file, MIB) == 0);
        transfer(data, MIB, round);
        CHECK(!is_on_mock() || registrations() > registered);
    }
    munmap(data, MIB);
    close(file);
}

/* Many buffers in turn leave no more pinned than `ulimit -l` allows them: a quarter of it. */
static void many_buffers(void)
{
    char *data = map_at(NULL, 24 * MIB);
    long before = pinned_kib();
    for (int i = 0; i < 24; i++) {
        transfer((void *)(data + i * MIB), MIB, i);
        CHECK(pinned_kib() <= before + 2 * 1024);
    }
    CHECK(pinned_kib() > before);
}

/* A send whose buffer is not cached unpins it when it is cancelled. */
static void cancel(void)
{
    if (rank == 0) {
        void *data = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        long before = pinned_kib();
        MPI_Request request;
        MPI_Status status;
        MPI_Isend(data, MIB, MPI_BYTE, last(), 1, WORLD, &request);
        long during = pinned_kib();
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        CHECK(was_cancelled(&status));
        CHECK(pinned_kib() <= before && pinned_kib() < during);
        munmap(data, MIB);
    }
}

/* Both ends fork while their buffers are under way, and the children overwrite their copies. */
static void fork_in_flight(void)
{
    unsigned char *out = filled(LARGE, rank), *in = test_alloc(LARGE);
    MPI_Request requests[2];
    MPI_Isend(out, LARGE, MPI_BYTE, next(), 0, WORLD, &requests[0]);
    MPI_Probe(previous(), 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(in, LARGE, MPI_BYTE, previous(), 0, WORLD, &requests[1]);
    pid_t child = fork();
    if (child == 0) {
        memset(out, 0, LARGE);
        memset(in, 0, LARGE);
        exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(holds(in, LARGE, previous()));
    free(out);
    free(in);
}

/* The parent writes to a cached buffer while a child shares its address space's pages. */
static void fork_between_sends(void)
{
    unsigned long *data = map_at(NULL, MIB);
    transfer(data, MIB, 1);
    pid_t child = fork();
    while (child == 0)
        pause();
    transfer(data, MIB, 2);
    CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
    munmap(data, MIB);
}
