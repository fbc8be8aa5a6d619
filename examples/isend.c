/* Lesson 3. Nonblocking calls start a transfer and return, so a rank can send and receive at once.
 *
 * Each rank passes a megabyte to the next. If every rank called MPI_Send first, each would wait
 * for a receive that nobody has reached.
 */
#include <mpi.h>
#include <stdio.h>

enum { COUNT = 1 << 18, TAG = 1 };

static int outgoing[COUNT], incoming[COUNT];

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size;
    int previous = (rank + size - 1) % size;

    for (int i = 0; i < COUNT; i++)
        outgoing[i] = rank + i;

    MPI_Request requests[2];
    MPI_Irecv(incoming, COUNT, MPI_INT, previous, TAG, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(outgoing, COUNT, MPI_INT, next, TAG, MPI_COMM_WORLD, &requests[1]);

    /* Other work could go here, so long as it reads no `incoming` and changes no `outgoing`. */

    MPI_Status statuses[2];
    MPI_Waitall(2, requests, statuses);

    int received, wrong = 0;
    MPI_Get_count(&statuses[0], MPI_INT, &received);
    for (int i = 0; i < received; i++)
        wrong += incoming[i] != previous + i;
    printf("Rank %d received %d numbers from rank %d, %d of them wrong\n", rank, received,
           statuses[0].MPI_SOURCE, wrong);

    MPI_Finalize();
    return wrong != 0;
}
