/* Lesson 2. A token goes once round a ring, and each rank adds its number to it.
 *
 * Try it: let rank 0 receive first, like the others. Nobody sends, and mpirun says so.
 */
#include <mpi.h>
#include <stdio.h>

enum { TOKEN_TAG = 1 };

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size;
    int previous = (rank + size - 1) % size;

    int token = 0;
    if (rank == 0) {
        /* A send may wait for its receive, so a lone rank must not send to itself. */
        if (size > 1) {
            MPI_Send(&token, 1, MPI_INT, next, TOKEN_TAG, MPI_COMM_WORLD);
            MPI_Recv(&token, 1, MPI_INT, previous, TOKEN_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        printf("The token came back as %d\n", token);
    } else {
        MPI_Recv(&token, 1, MPI_INT, previous, TOKEN_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        token += rank;
        MPI_Send(&token, 1, MPI_INT, next, TOKEN_TAG, MPI_COMM_WORLD);
    }

    MPI_Finalize();
    return 0;
}
