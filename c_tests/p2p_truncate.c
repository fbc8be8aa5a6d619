/* A message that is too long fails its receive, completes its send, writes nothing past the
 * buffer, and disturbs no other message. */
#include "p2p.h"

enum way { BLOCKING, POSTED_FIRST, ARRIVED_FIRST, MATCHED_PROBE, PERSISTENT, WAYS };

static int receive(enum way way, void *in, int room, MPI_Status *status)
{
    MPI_Request request;
    MPI_Message message;
    int code;
    if (way != POSTED_FIRST)
        signal_to(partner());
    switch (way) {
    case POSTED_FIRST:
        MPI_Irecv(in, room, MPI_BYTE, partner(), 1, WORLD, &request);
        signal_to(partner());
        code = MPI_Wait(&request, status);
        CHECK(request == MPI_REQUEST_NULL);
        return code;
    case ARRIVED_FIRST:
        MPI_Probe(partner(), 1, WORLD, MPI_STATUS_IGNORE);
        return MPI_Recv(in, room, MPI_BYTE, partner(), 1, WORLD, status);
    case MATCHED_PROBE:
        MPI_Mprobe(partner(), 1, WORLD, &message, MPI_STATUS_IGNORE);
        return MPI_Mrecv(in, room, MPI_BYTE, &message, status);
    case PERSISTENT:
        MPI_Recv_init(in, room, MPI_BYTE, partner(), 1, WORLD, &request);
        MPI_Start(&request);
        code = MPI_Wait(&request, status);
        MPI_Request_free(&request);
        return code;
    default:
        return MPI_Recv(in, room, MPI_BYTE, partner(), 1, WORLD, status);
    }
}

static void too_long(enum way way, int bytes, int room)
{
    if (is_sender()) {
        await_signal(partner());
        send_payload(bytes, 1, partner(), 1);
        send_payload(SMALL, 2, partner(), 1);
    } else if (is_receiver()) {
        unsigned char *in = test_alloc(bytes);
        MPI_Status status;
        CHECK_EQ(class_of(receive(way, in, room, &status)), MPI_ERR_TRUNCATE);
        CHECK(is_zero(in + room, bytes - room));
        if (on_shimpi()) {
            CHECK(holds(in, room, 1));
            CHECK_STATUS(status, partner(), 1, room);
        }
        recv_payload(SMALL, 2, partner(), 1);
        free(in);
    }
}

/* Three receives, of which the middle one fails. */
static void post_three(int values[3], MPI_Request requests[3])
{
    int out[2] = {1, 2};
    for (int i = 0; i < 3; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, previous(), 10 + i, WORLD, &requests[i]);
    for (int i = 0; i < 3; i++)
        MPI_Send(out, i == 1 ? 2 : 1, MPI_INT, next(), 10 + i, WORLD);
    for (int i = 0; i < 3; i++)
        for (int done = 0; !done;)
            MPI_Request_get_status(requests[i], &done, MPI_STATUS_IGNORE);
}

static void error_in_status(int blocking)
{
    int values[3], done = 0;
    MPI_Request requests[3];
    MPI_Status statuses[3] = {scribbled_status(), scribbled_status(), scribbled_status()};
    post_three(values, requests);
    int code = blocking ? MPI_Waitall(3, requests, statuses)
                        : MPI_Testall(3, requests, &done, statuses);
    CHECK_EQ(class_of(code), MPI_ERR_IN_STATUS);
    CHECK_EQ(statuses[0].MPI_ERROR, MPI_SUCCESS);
    CHECK_EQ(class_of(statuses[1].MPI_ERROR), MPI_ERR_TRUNCATE);
    CHECK(statuses[2].MPI_ERROR == MPI_SUCCESS || statuses[2].MPI_ERROR == MPI_ERR_PENDING);
    CHECK_EQ(MPI_Wait(&requests[2], MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK(values[0] == 1 && values[2] == 1);
}

static void error_in_some_statuses(void)
{
    int values[3], indices[3], count = 0;
    MPI_Request requests[3];
    MPI_Status statuses[3] = {scribbled_status(), scribbled_status(), scribbled_status()};
    post_three(values, requests);
    CHECK_EQ(class_of(MPI_Waitsome(3, requests, &count, indices, statuses)), MPI_ERR_IN_STATUS);
    CHECK_EQ(count, 3);
    for (int i = 0; i < count; i++)
        CHECK_EQ(class_of(statuses[i].MPI_ERROR), indices[i] == 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
}

/* A call that completes one request returns that request's own error. */
static void error_from_waitany(void)
{
    int values[3];
    MPI_Request requests[3];
    post_three(values, requests);
    for (int i = 0; i < 3; i++) {
        int index = -1, code = MPI_Waitany(3, requests, &index, MPI_STATUS_IGNORE);
        CHECK_EQ(class_of(code), index == 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    }
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    let_errors_return(WORLD);
    let_errors_return(MPI_COMM_SELF);
    static const int cases[][2] = {
        {SMALL, 0}, {SMALL, SMALL - 1}, {5000, 100}, {LARGE, 0}, {LARGE, SMALL}, {LARGE, LARGE - 1},
    };
    for (int way = 0; way < WAYS; way++)
        for (int i = 0; i < LENGTH(cases); i++)
            too_long(way, cases[i][0], cases[i][1]);
    error_in_status(0);
    error_in_status(1);
    error_in_some_statuses();
    error_from_waitany();
    return test_end();
}
