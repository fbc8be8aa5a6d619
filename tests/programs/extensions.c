/* The extensions of MPICH and Open MPI that real programs call, and that shimpi serves. */

#include "../../c_tests/check.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    CHECK(on_shimpi());
    CHECK_EQ(MPIX_Query_cuda_support(), 0);
#ifdef OPEN_MPI
    int one = 1, sum = 0;
    MPI_Request request;
    MPIX_Allreduce_init(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    CHECK_EQ(sum, size);
#else
    int supported = 1;
    MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &supported);
    CHECK_EQ(supported, 0);
    CHECK_CLASS(MPIX_Comm_revoke(MPI_COMM_WORLD), MPI_ERR_UNSUPPORTED_OPERATION);
#endif
    return test_end();
}
