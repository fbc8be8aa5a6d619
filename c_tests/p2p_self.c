/* Messages from a rank to itself, and communicators that keep them apart. */
#include "p2p.h"

static void to_self(MPI_Comm comm, int self, int bytes)
{
    unsigned char *out = filled(bytes, bytes), *in = test_alloc(bytes);
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request);
    MPI_Ssend(out, bytes, MPI_BYTE, self, 1, comm);
    MPI_Wait(&request, &status);
    CHECK_STATUS(status, self, 1, bytes);
    CHECK(holds(in, bytes, bytes));

    memset(in, 0, bytes);
    MPI_Issend(out, bytes, MPI_BYTE, self, 2, comm, &request);
    CHECK(stays_pending(&request));
    MPI_Recv(in, bytes, MPI_BYTE, self, 2, comm, &status);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_STATUS(status, self, 2, bytes);
    CHECK(holds(in, bytes, bytes));
    free(out);
    free(in);
}

static void communicators_keep_apart(void)
{
    int on_self = 1, on_world = 2, value = 0;
    MPI_Request requests[2];
    MPI_Isend(&on_self, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
    MPI_Isend(&on_world, 1, MPI_INT, rank, 0, WORLD, &requests[1]);
    CHECK_EQ(recv_int(MPI_ANY_SOURCE, MPI_ANY_TAG), on_world);
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK_EQ(value, on_self);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    static const int lengths[] = {0, SMALL, 5000, LARGE};
    for (int i = 0; i < LENGTH(lengths); i++) {
        to_self(WORLD, rank, lengths[i]);
        to_self(MPI_COMM_SELF, 0, lengths[i]);
    }
    communicators_keep_apart();
    return test_end();
}
