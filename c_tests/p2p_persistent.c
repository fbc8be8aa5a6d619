/* Persistent requests start many times, and read their buffers anew each time. */
#include "p2p.h"

static void restarts(int bytes)
{
    unsigned char *out = test_alloc(bytes), *in = test_alloc(bytes);
    MPI_Request requests[2];
#if MPI_VERSION >= 4
    MPI_Recv_init_c(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, 1, WORLD, &requests[0]);
#else
    MPI_Recv_init(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, 1, WORLD, &requests[0]);
#endif
    MPI_Send_init(out, bytes, MPI_BYTE, next(), 1, WORLD, &requests[1]);
    for (int round = 0; round < 5; round++) {
        MPI_Status statuses[2];
        fill(out, bytes, rank + round);
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
        CHECK(requests[0] != MPI_REQUEST_NULL && requests[1] != MPI_REQUEST_NULL);
        CHECK_STATUS(statuses[0], previous(), 1, bytes);
        CHECK(holds(in, bytes, previous() + round));
    }
    for (int i = 0; i < 2; i++) {
        MPI_Request_free(&requests[i]);
        CHECK(requests[i] == MPI_REQUEST_NULL);
    }
    free(out);
    free(in);
}

static void order_is_that_of_starting(void)
{
    int values[2] = {10, 20};
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++)
        MPI_Send_init(&values[i], 1, MPI_INT, next(), 2, WORLD, &requests[i]);
    MPI_Start(&requests[1]);
    MPI_Start(&requests[0]);
    CHECK_EQ(recv_int(previous(), 2), 20);
    CHECK_EQ(recv_int(previous(), 2), 10);

    /* Each is reported once, and is then inactive. */
    int first, second, third;
    MPI_Waitany(2, requests, &first, MPI_STATUS_IGNORE);
    MPI_Waitany(2, requests, &second, MPI_STATUS_IGNORE);
    MPI_Waitany(2, requests, &third, MPI_STATUS_IGNORE);
    CHECK(first + second == 1 && third == MPI_UNDEFINED);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void freed_while_active(void)
{
    unsigned char *out = filled(LARGE, rank);
    MPI_Request request;
    MPI_Send_init(out, LARGE, MPI_BYTE, next(), 3, WORLD, &request);
    MPI_Start(&request);
    MPI_Request_free(&request);
    recv_payload(LARGE, previous(), previous(), 3);
    meet();
    free(out);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    restarts(SMALL);
    restarts(LARGE);
    order_is_that_of_starting();
    freed_while_active();
    return test_end();
}
