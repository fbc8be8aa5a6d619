/* What the scenarios of rdma.c share. */
#ifndef RDMA_H
#define RDMA_H

#include "../../c_tests/p2p.h"

#include <dlfcn.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

static int last(void) { return size - 1; }

/* From the first rank to the last. Whole words keep the check quick under emulation. */
static void transfer(unsigned long *data, size_t bytes, unsigned long seed)
{
    size_t words = bytes / sizeof *data;
    if (rank == 0) {
        for (size_t i = 0; i < words; i++)
            data[i] = seed + i * 2654435761u;
        MPI_Send(data, bytes, MPI_BYTE, last(), 0, WORLD);
    } else if (rank == last()) {
        MPI_Recv(data, bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        size_t good = 0;
        while (good < words && data[good] == seed + good * 2654435761u)
            good++;
        CHECK_EQ(good, words);
    }
}

typedef long (*mock_query)(void);

/* NULL unless the mock library has been loaded. */
static mock_query find_in_mock(const char *name) { return (mock_query)dlsym(RTLD_DEFAULT, name); }

/* The answer of a mock's function, or 0 on another device. */
static long ask_mock(const char *name)
{
    mock_query query = find_in_mock(name);
    return query ? query() : 0;
}

static int is_on_mock(void) { return find_in_mock("mock_verbs_sends") != NULL; }

static long pinned_kib(void)
{
    if (is_on_mock())
        return ask_mock("mock_verbs_pinned_kib");
    char line[256];
    long kib = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        sscanf(line, "VmPin: %ld", &kib);
    fclose(status);
    CHECK(kib >= 0);
    return kib;
}

#endif
