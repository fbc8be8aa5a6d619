/* Prints as a student's program does, without ever flushing. Rank 0 asks for a number, and the
 * last rank then exits with it while the others are outside MPI. */

#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank, size, status = 0;
    puts("before MPI_Init");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0) {
        printf("status? ");
        if (scanf("%d", &status) != 1)
            return 1;
    }
    MPI_Bcast(&status, 1, MPI_INT, 0, MPI_COMM_WORLD);
    printf("rank %d got %d\n", rank, status);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank != size - 1)
        pause();
    return status;
}
