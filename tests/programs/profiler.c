/* A profiling tool, to be preloaded: it counts calls and passes each on under its PMPI name. */

#include <mpi.h>
#include <stdio.h>

static int sendrecvs, allreduces, ranks, others;

int MPI_Sendrecv(const void *out, int out_count, MPI_Datatype out_type, int dest, int out_tag,
                 void *in, int in_count, MPI_Datatype in_type, int source, int in_tag,
                 MPI_Comm comm, MPI_Status *status)
{
    sendrecvs++;
    return PMPI_Sendrecv(out, out_count, out_type, dest, out_tag, in, in_count, in_type, source,
                         in_tag, comm, status);
}

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    allreduces++;
    return PMPI_Allreduce(in, out, count, type, op, comm);
}

int MPI_Comm_rank(MPI_Comm comm, int *rank)
{
    ranks++;
    return PMPI_Comm_rank(comm, rank);
}

/* The program calls neither of these, so only the library could. */

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    others++;
    return PMPI_Wait(request, status);
}

int MPI_Barrier(MPI_Comm comm)
{
    others++;
    return PMPI_Barrier(comm);
}

int MPI_Finalize(void)
{
    int code = PMPI_Finalize();
    printf("Sendrecv %d, Allreduce %d, Comm_rank %d, others %d\n", sendrecvs, allreduces, ranks,
           others);
    return code;
}
