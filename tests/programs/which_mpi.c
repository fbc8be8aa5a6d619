/* Passes ranks round a ring, then says which library did it. It is valid C and C++. */

#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int rank, size, length, left, count, sum;
    MPI_Status status;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 7, &left, 1, MPI_INT, MPI_ANY_SOURCE,
                 MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    sum = left == (rank + size - 1) % size && status.MPI_SOURCE == left && status.MPI_TAG == 7 &&
          count == 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Get_library_version(version, &length);
    if (rank == 0)
        printf("%d ranks on %.6s\n", sum, version);
    MPI_Finalize();
    return 0;
}
