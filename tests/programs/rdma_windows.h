/* Scenarios on windows whose targets take no part. */
#include "rdma.h"

enum { CELLS = 40000, COUNTER = 0, FLAG = 1, FIRST_DATA = 2, FLAVORS = 3 };

struct window {
    MPI_Win handle;
    long *cells;
    /* The displacement of the last rank's first cell. Displacements are in bytes. */
    MPI_Aint base;
};

static struct window make_window(int flavor)
{
    struct window w = {.cells = flavor == 0 ? NULL : malloc(CELLS * sizeof(long))};
    if (flavor == 0)
        MPI_Win_allocate(CELLS * sizeof(long), 1, MPI_INFO_NULL, WORLD, &w.cells, &w.handle);
    if (flavor == 1)
        MPI_Win_create(w.cells, CELLS * sizeof(long), 1, MPI_INFO_NULL, WORLD, &w.handle);
    if (flavor == 2) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &w.handle);
        MPI_Win_attach(w.handle, w.cells, CELLS * sizeof(long));
        MPI_Get_address(w.cells, &w.base);
    }
    memset(w.cells, 0, CELLS * sizeof(long));
    MPI_Bcast(&w.base, 1, MPI_AINT, last(), WORLD);
    MPI_Barrier(WORLD);
    return w;
}

static void free_window(struct window w, int flavor)
{
    MPI_Win_free(&w.handle);
    if (flavor != 0)
        free(w.cells);
}

static MPI_Aint cell(struct window w, int index) { return w.base + index * sizeof(long); }

/* $ON_LAST runs a command on the last rank's host. The mock's adapter would stop with its process. */
static void signal_last(const char *name, int pid)
{
    char command[200];
    snprintf(command, sizeof command, "%s kill -%s %d", getenv("ON_LAST"), name, pid);
    CHECK(is_on_mock() || system(command) == 0);
}

static void access_in_every_way(struct window w)
{
    static long out[CELLS], in[CELLS];
    const long one = 1, none = 0;
    long old;
    MPI_Datatype column;
    MPI_Type_vector(3, 1, 5, MPI_LONG, &column);
    MPI_Type_commit(&column);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last(), 0, w.handle);
    for (int count = 1; count < CELLS; count *= 30) {
        for (int i = 0; i < count; i++)
            out[i] = count + i;
        MPI_Put(out, count, MPI_LONG, last(), cell(w, FIRST_DATA), count, MPI_LONG, w.handle);
        MPI_Win_flush(last(), w.handle);
        MPI_Get(in, count, MPI_LONG, last(), cell(w, FIRST_DATA), count, MPI_LONG, w.handle);
        MPI_Win_flush(last(), w.handle);
        CHECK(memcmp(in, out, count * sizeof *in) == 0);
    }
    MPI_Get(in, 3, MPI_LONG, last(), cell(w, FIRST_DATA), 1, column, w.handle);
    MPI_Win_unlock(last(), w.handle);
    CHECK(in[0] == out[0] && in[1] == out[5] && in[2] == out[10]);

    MPI_Win_lock_all(0, w.handle);
    for (int i = 0; i < 10; i++) {
        MPI_Fetch_and_op(&one, &old, MPI_LONG, last(), cell(w, COUNTER), MPI_SUM, w.handle);
        MPI_Win_flush(last(), w.handle);
        CHECK_EQ(old, i);
    }
    MPI_Accumulate(&one, 1, MPI_LONG, last(), cell(w, COUNTER), 1, MPI_LONG, MPI_SUM, w.handle);
    MPI_Compare_and_swap(&one, &none, &old, MPI_LONG, last(), cell(w, FLAG), w.handle);
    MPI_Win_unlock_all(w.handle);
    CHECK_EQ(old, 0);
    MPI_Type_free(&column);
}

/* The first rank accesses the last while that is stopped, and sends it nothing. */
static void stopped_target(void)
{
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, last(), WORLD);
    for (int flavor = 0; flavor < FLAVORS; flavor++) {
        struct window w = make_window(flavor);
        if (rank == 0) {
            /* Its part in the barrier must have left. */
            MPI_Recv(NULL, 0, MPI_BYTE, last(), 0, WORLD, MPI_STATUS_IGNORE);
            signal_last("STOP", pid);
            long sends = ask_mock("mock_verbs_sends");
            access_in_every_way(w);
            CHECK_EQ(ask_mock("mock_verbs_sends"), sends);
            signal_last("CONT", pid);
        } else if (rank == last()) {
            MPI_Send(NULL, 0, MPI_BYTE, 0, 0, WORLD);
        }
        MPI_Barrier(WORLD);
        CHECK(rank != last() || (w.cells[COUNTER] == 11 && w.cells[FLAG] == 1));
        free_window(w, flavor);
    }
}

/* All ranks count on the last, itself included: atomically, and by a get and a put under its lock. */
static void count_together(void)
{
    enum { ROUNDS = 40 };
    const long one = 1, total = (long)ROUNDS * size;
    for (int flavor = 0; flavor < FLAVORS; flavor++) {
        struct window w = make_window(flavor);
        long value, tickets = 0;
        for (int i = 0; i < ROUNDS; i++) {
            MPI_Win_lock_all(0, w.handle);
            MPI_Fetch_and_op(&one, &value, MPI_LONG, last(), cell(w, COUNTER), MPI_SUM, w.handle);
            for (int j = 0; j < 8; j++)
                MPI_Accumulate(&one, 1, MPI_LONG, last(), cell(w, FLAG), 1, MPI_LONG, MPI_SUM, w.handle);
            MPI_Win_unlock_all(w.handle);
            tickets += value;
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last(), 0, w.handle);
            MPI_Get(&value, 1, MPI_LONG, last(), cell(w, FIRST_DATA), 1, MPI_LONG, w.handle);
            MPI_Win_flush(last(), w.handle);
            value++;
            MPI_Put(&value, 1, MPI_LONG, last(), cell(w, FIRST_DATA), 1, MPI_LONG, w.handle);
            MPI_Win_unlock(last(), w.handle);
        }
        MPI_Allreduce(MPI_IN_PLACE, &tickets, 1, MPI_LONG, MPI_SUM, WORLD);
        CHECK_EQ(tickets, total * (total - 1) / 2);
        CHECK(rank != last() || (w.cells[COUNTER] == total && w.cells[FLAG] == 8 * total &&
                                 w.cells[FIRST_DATA] == total));
        free_window(w, flavor);
    }
}

/* An access below the first address is an error, and harms no rail. */
static void below_zero(void)
{
    struct window w = make_window(2);
    MPI_Win_set_errhandler(w.handle, MPI_ERRORS_RETURN);
    if (rank == 0) {
        long value;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last(), 0, w.handle);
        MPI_Get(&value, 1, MPI_LONG, last(), cell(w, 0), 1, MPI_LONG, w.handle);
        MPI_Win_flush(last(), w.handle);
        int put = MPI_Put(&value, 1, MPI_LONG, last(), -8, 1, MPI_LONG, w.handle);
        CHECK(MPI_Win_unlock(last(), w.handle) != MPI_SUCCESS || put != MPI_SUCCESS);
    }
    free_window(w, 2);
}
