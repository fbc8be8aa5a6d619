/* What the point-to-point tests share: neighbours, checked payloads and a barrier of messages.
 *
 * Ranks form both a ring and pairs. With an odd number, the last rank has no partner.
 */
#ifndef P2P_H
#define P2P_H

#include "check.h"

#define WORLD MPI_COMM_WORLD
#define HAS_MPI_4_1 (MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1))

/* Every MPI sends SMALL bytes at once, and waits for the receiver before it sends LARGE. */
enum { SMALL = 24, LARGE = 300 * 1000 + 7 };
enum { SIGNAL_TAG = 32000, MEET_TAG };

static inline int next(void) { return (rank + 1) % size; }
static inline int previous(void) { return (rank + size - 1) % size; }
static inline int partner(void) { return rank ^ 1; }
static inline int is_sender(void) { return rank % 2 == 0 && partner() < size; }
static inline int is_receiver(void) { return rank % 2 == 1; }

/* Never zero, and with no short period, so that a missing or misplaced chunk shows. */
static inline unsigned char payload_byte(size_t i, int seed)
{
    return (unsigned char)(((unsigned)i + 977u * (unsigned)seed) * 2654435761u >> 24 | 1);
}

static inline void fill(void *buffer, size_t bytes, int seed)
{
    for (size_t i = 0; i < bytes; i++)
        ((unsigned char *)buffer)[i] = payload_byte(i, seed);
}

static inline unsigned char *filled(size_t bytes, int seed)
{
    unsigned char *buffer = test_alloc(bytes);
    fill(buffer, bytes, seed);
    return buffer;
}

static inline int holds(const void *buffer, size_t bytes, int seed)
{
    for (size_t i = 0; i < bytes; i++)
        if (((const unsigned char *)buffer)[i] != payload_byte(i, seed))
            return 0;
    return 1;
}

static inline int is_zero(const void *buffer, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        if (((const unsigned char *)buffer)[i] != 0)
            return 0;
    return 1;
}

static inline int count_of(const MPI_Status *status, MPI_Datatype type)
{
    int count = -1;
    MPI_Get_count(status, type, &count);
    return count;
}

static inline int was_cancelled(const MPI_Status *status)
{
    int cancelled = -1;
    MPI_Test_cancelled(status, &cancelled);
    return cancelled;
}

#define CHECK_STATUS(status, source, tag, bytes)                                                   \
    do {                                                                                           \
        CHECK_EQ((status).MPI_SOURCE, source);                                                     \
        CHECK_EQ((status).MPI_TAG, tag);                                                           \
        CHECK_EQ(count_of(&(status), MPI_BYTE), bytes);                                            \
    } while (0)

/* A status that no call would give, to show that a call wrote it. */
static inline MPI_Status scribbled_status(void)
{
    MPI_Status status;
    memset(&status, 0x55, sizeof status);
    return status;
}

static inline void send_int(int value, int to, int tag)
{
    MPI_Send(&value, 1, MPI_INT, to, tag, WORLD);
}

static inline int recv_int(int from, int tag)
{
    int value = -1;
    MPI_Recv(&value, 1, MPI_INT, from, tag, WORLD, MPI_STATUS_IGNORE);
    return value;
}

static inline void send_payload(int bytes, int seed, int to, int tag)
{
    unsigned char *buffer = filled(bytes, seed);
    MPI_Send(buffer, bytes, MPI_BYTE, to, tag, WORLD);
    free(buffer);
}

static inline void recv_payload(int bytes, int seed, int from, int tag)
{
    unsigned char *buffer = test_alloc(bytes);
    MPI_Status status;
    MPI_Recv(buffer, bytes, MPI_BYTE, from, tag, WORLD, &status);
    CHECK_EQ(count_of(&status, MPI_BYTE), bytes);
    CHECK(holds(buffer, bytes, seed));
    free(buffer);
}

static inline void signal_to(int peer) { send_int(0, peer, SIGNAL_TAG); }
static inline void await_signal(int peer) { recv_int(peer, SIGNAL_TAG); }

/* A barrier that needs no collective. Rank 0 speaks first, so its wildcard receives cannot
 * take one of these messages. */
static inline void meet(void)
{
    for (int other = 1; other < size; other++)
        if (rank == 0) {
            send_int(0, other, MEET_TAG);
            recv_int(other, MEET_TAG);
        } else if (rank == other) {
            send_int(recv_int(0, MEET_TAG), 0, MEET_TAG);
        }
    for (int other = 1; other < size; other++)
        if (rank == 0)
            send_int(0, other, MEET_TAG);
        else if (rank == other)
            recv_int(0, MEET_TAG);
}

/* Whether a request is still incomplete after it has had every chance. */
static inline int stays_pending(MPI_Request *request)
{
    int done = 0;
    for (int attempt = 0; attempt < 3 && !done; attempt++) {
        sleep_ms(1);
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
    }
    return !done;
}

#endif
