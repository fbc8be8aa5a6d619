/* A session's buffer serves the buffered sends of its communicators. */
#include "p2p.h"

#if HAS_MPI_4_1
enum { ROOM = LARGE + MPI_BSEND_OVERHEAD };

static void exchange(MPI_Comm comm, MPI_Session session, int nonblocking_flush)
{
    unsigned char *data = filled(LARGE, rank);
    MPI_Request flush = MPI_REQUEST_NULL;
    MPI_Bsend(data, LARGE, MPI_BYTE, next(), 0, comm);
    if (nonblocking_flush)
        MPI_Session_iflush_buffer(session, &flush);
    MPI_Recv(data, LARGE, MPI_BYTE, previous(), 0, comm, MPI_STATUS_IGNORE);
    CHECK(holds(data, LARGE, previous()));
    if (nonblocking_flush)
        MPI_Wait(&flush, MPI_STATUS_IGNORE);
    else
        MPI_Session_flush_buffer(session);
    free(data);
}

static void buffer_of_a_session(void)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "bsend", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);

    void *buffer = test_alloc(ROOM), *detached = NULL;
    int bytes = -1;
    MPI_Session_attach_buffer(session, buffer, ROOM);
    exchange(comm, session, 0);
    exchange(comm, session, 1);
    MPI_Session_detach_buffer(session, &detached, &bytes);
    CHECK(detached == buffer && bytes == ROOM);

    MPI_Count large_bytes = -1;
    MPI_Session_attach_buffer_c(session, buffer, ROOM);
    exchange(comm, session, 0);
    MPI_Session_detach_buffer_c(session, &detached, &large_bytes);
    CHECK_EQ(large_bytes, ROOM);

    free(buffer);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
}
#endif

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
#if HAS_MPI_4_1
    buffer_of_a_session();
#endif
    return test_end();
}
