/* Lesson 7. A manager hands out tasks of unequal cost to whichever worker is free.
 *
 * A task is to count the primes in a range. Wildcards let the manager hear from any worker, and
 * the tag tells a worker whether there is more to do.
 */
#include <mpi.h>
#include <stdio.h>

enum { LIMIT = 100000, RANGE = 5000, MANAGER = 0 };
enum { TASK_TAG, STOP_TAG, RESULT_TAG };

static int count_primes(int first)
{
    int primes = 0;
    for (int n = first; n < first + RANGE; n++) {
        int divisor = 2;
        while (divisor * divisor <= n && n % divisor != 0)
            divisor++;
        primes += n >= 2 && divisor * divisor > n;
    }
    return primes;
}

static int manage(int workers)
{
    int first = 0, total = 0;
    while (workers > 0) {
        int primes;
        MPI_Status status;
        MPI_Recv(&primes, 1, MPI_INT, MPI_ANY_SOURCE, RESULT_TAG, MPI_COMM_WORLD, &status);
        total += primes;
        if (first < LIMIT) {
            MPI_Send(&first, 1, MPI_INT, status.MPI_SOURCE, TASK_TAG, MPI_COMM_WORLD);
            first += RANGE;
        } else {
            MPI_Send(NULL, 0, MPI_INT, status.MPI_SOURCE, STOP_TAG, MPI_COMM_WORLD);
            workers--;
        }
    }
    /* Tasks remain only if there were no workers at all. */
    for (; first < LIMIT; first += RANGE)
        total += count_primes(first);
    return total;
}

/* Each result also asks for the next task, so a worker begins by reporting no primes. */
static void work(void)
{
    int primes = 0;
    for (;;) {
        int first;
        MPI_Status status;
        MPI_Send(&primes, 1, MPI_INT, MANAGER, RESULT_TAG, MPI_COMM_WORLD);
        MPI_Recv(&first, 1, MPI_INT, MANAGER, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        if (status.MPI_TAG == STOP_TAG)
            return;
        primes = count_primes(first);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    if (rank == MANAGER)
        printf("There are %d primes below %d\n", manage(size - 1), LIMIT);
    else
        work();

    MPI_Finalize();
    return 0;
}
