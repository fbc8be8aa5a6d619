/* Counts the heap allocations that short blocking collectives make, by standing in for glibc's
 * allocator. */
#include <errno.h>
#include <mpi.h>
#include <stdio.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static _Thread_local volatile long allocations;

void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    allocations++;
    return __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
    allocations++;
    return __libc_realloc(old, size);
}

int posix_memalign(void **place, size_t alignment, size_t size)
{
    allocations++;
    *place = __libc_memalign(alignment, size);
    return *place ? 0 : ENOMEM;
}

enum { MOST_RANKS = 8, ROUNDS = 50 };

static long one_of_each(void)
{
    int out[MOST_RANKS] = {0}, in[MOST_RANKS];
    long before = allocations;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Bcast(out, 1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Reduce(out, in, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allgather(out, 1, MPI_INT, in, 1, MPI_INT, MPI_COMM_WORLD);
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, MPI_COMM_WORLD);
    return allocations - before;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    /* The first round sets things up. A rank that goes to sleep allocates too, so on a busy
     * machine only the best of the later rounds is steady. */
    long first = one_of_each(), fewest = first;
    for (int round = 0; round < ROUNDS; round++) {
        long made = one_of_each();
        fewest = made < fewest ? made : fewest;
    }
    printf("%s at first, then %ld\n", first > 0 ? "some" : "none", fewest);
    MPI_Finalize();
    return 0;
}
