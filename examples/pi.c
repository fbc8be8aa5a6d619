/* Lesson 4. Collectives involve every rank: one shares the problem, another adds up the answers.
 *
 * Pi is the area under 4 / (1 + x * x) from 0 to 1. Usage: pi [STRIPS]
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    long strips = 0;
    if (rank == 0)
        strips = argc > 1 ? atol(argv[1]) : 1000000;
    /* The root sends and the others receive, all with this one call. */
    MPI_Bcast(&strips, 1, MPI_LONG, 0, MPI_COMM_WORLD);

    /* The strips are dealt out like cards. */
    double mine = 0;
    for (long strip = rank; strip < strips; strip += size) {
        double x = (strip + 0.5) / strips;
        mine += 4 / (1 + x * x) / strips;
    }

    double pi;
    MPI_Reduce(&mine, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("With %ld strips, pi is about %.10f\n", strips, pi);

    MPI_Finalize();
    return 0;
}
