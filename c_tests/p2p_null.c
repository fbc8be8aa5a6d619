/* The null cases: MPI_PROC_NULL, null and inactive requests, empty arrays and empty messages. */
#include "p2p.h"

#define CHECK_FROM_NOBODY(status) CHECK_STATUS(status, MPI_PROC_NULL, MPI_ANY_TAG, 0)
#define CHECK_EMPTY(status)                                                                        \
    do {                                                                                           \
        CHECK_STATUS(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);                                      \
        CHECK(!was_cancelled(&(status)));                                                          \
        (status) = scribbled_status();                                                             \
    } while (0)

static void sends_to_nobody(void)
{
    int value = 7;
    MPI_Send(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Ssend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Rsend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    /* This needs no attached buffer. */
    MPI_Bsend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);

    MPI_Request requests[3];
    MPI_Isend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
    MPI_Issend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
    MPI_Send_init(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[2]);
    MPI_Start(&requests[2]);
    int done = 0;
    MPI_Testall(3, requests, &done, MPI_STATUSES_IGNORE);
    CHECK(done);
    MPI_Request_free(&requests[2]);
}

static void receives_from_nobody(void)
{
    int value = 7;
    MPI_Status status = scribbled_status();
    MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 3, WORLD, &status);
    CHECK_FROM_NOBODY(status);

    MPI_Request request;
    status = scribbled_status();
    MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 3, WORLD, &request);
    MPI_Wait(&request, &status);
    CHECK_FROM_NOBODY(status);

    MPI_Recv_init(&value, 1, MPI_INT, MPI_PROC_NULL, 3, WORLD, &request);
    for (int round = 0; round < 2; round++) {
        status = scribbled_status();
        MPI_Start(&request);
        MPI_Wait(&request, &status);
        /* MPICH gives an empty status here. */
        if (on_shimpi())
            CHECK_FROM_NOBODY(status);
    }
    MPI_Request_free(&request);
    CHECK_EQ(value, 7);
}

static void probes_of_nobody(void)
{
    int found = 0, value = 7;
    MPI_Status status = scribbled_status();
    MPI_Probe(MPI_PROC_NULL, 3, WORLD, &status);
    CHECK_FROM_NOBODY(status);
    status = scribbled_status();
    MPI_Iprobe(MPI_PROC_NULL, 3, WORLD, &found, &status);
    CHECK(found);
    CHECK_FROM_NOBODY(status);

    MPI_Message message;
    MPI_Mprobe(MPI_PROC_NULL, 3, WORLD, &message, MPI_STATUS_IGNORE);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    status = scribbled_status();
    MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
    CHECK_FROM_NOBODY(status);
    CHECK(message == MPI_MESSAGE_NULL);

    MPI_Request request;
    found = 0;
    MPI_Improbe(MPI_PROC_NULL, 3, WORLD, &found, &message, MPI_STATUS_IGNORE);
    CHECK(found && message == MPI_MESSAGE_NO_PROC);
    MPI_Imrecv(&value, 1, MPI_INT, &message, &request);
    status = scribbled_status();
    MPI_Wait(&request, &status);
    CHECK_FROM_NOBODY(status);
    CHECK_EQ(value, 7);
}

static void one_idle_request(MPI_Request request)
{
    MPI_Request before = request;
    MPI_Status status = scribbled_status();
    int done = 0;
    MPI_Wait(&request, &status);
    CHECK_EMPTY(status);
    MPI_Test(&request, &done, &status);
    CHECK(done);
    CHECK_EMPTY(status);
    done = 0;
    MPI_Request_get_status(request, &done, &status);
    CHECK(done);
    CHECK_EMPTY(status);
    CHECK(request == before);
}

static void idle_requests(int count, MPI_Request *requests)
{
    MPI_Status statuses[2] = {scribbled_status(), scribbled_status()};
    int index = 0, done = 0, indices[2], completed = 0;
    MPI_Waitany(count, requests, &index, &statuses[0]);
    CHECK_EQ(index, MPI_UNDEFINED);
    CHECK_EMPTY(statuses[0]);
    index = 0;
    MPI_Testany(count, requests, &index, &done, &statuses[0]);
    CHECK(done && index == MPI_UNDEFINED);
    CHECK_EMPTY(statuses[0]);

    MPI_Waitsome(count, requests, &completed, indices, statuses);
    CHECK_EQ(completed, MPI_UNDEFINED);
    completed = 0;
    MPI_Testsome(count, requests, &completed, indices, statuses);
    CHECK_EQ(completed, MPI_UNDEFINED);

    MPI_Waitall(count, requests, statuses);
    for (int i = 0; i < count; i++)
        CHECK_EMPTY(statuses[i]);
    done = 0;
    MPI_Testall(count, requests, &done, statuses);
    CHECK(done);
    for (int i = 0; i < count; i++)
        CHECK_EMPTY(statuses[i]);
}

static void empty_message(void)
{
    MPI_Request request;
    MPI_Status status = scribbled_status();
    MPI_Isend(NULL, 0, MPI_DOUBLE, next(), 4, WORLD, &request);
    MPI_Recv(NULL, 0, MPI_DOUBLE, previous(), 4, WORLD, &status);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_STATUS(status, previous(), 4, 0);
    CHECK_EQ(count_of(&status, MPI_DOUBLE), 0);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    sends_to_nobody();
    receives_from_nobody();
    probes_of_nobody();

    int value;
    MPI_Request idle[2] = {MPI_REQUEST_NULL};
    MPI_Recv_init(&value, 1, MPI_INT, previous(), 0, WORLD, &idle[1]);
    one_idle_request(idle[0]);
    one_idle_request(idle[1]);
    for (int count = 0; count <= 2; count++)
        idle_requests(count, idle);
    MPI_Request_free(&idle[1]);
    MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE);
    MPI_Startall(0, idle);

    empty_message();
    return test_end();
}
