/* A nonblocking collective may cross a blocking one. The standard forbids it, but MPIs allow it. */
#include "check.h"

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    for (int early = 0; early < size; early++) {
        int one = 1, count = 0, greatest = -1;
        MPI_Request request;
        if (rank == early)
            MPI_Iallreduce(&one, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
        MPI_Allreduce(&rank, &greatest, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        if (rank != early)
            MPI_Iallreduce(&one, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQ(count, size);
        CHECK_EQ(greatest, size - 1);
    }
    return test_end();
}
