/* Every form of read and write, with an int count and with a large one. */
#include "files.h"

enum { INTS = 12, RUN = 3, SKIPPED = 6 };

static MPI_File file;
static MPI_Status status;
static MPI_Request request;
static int out[INTS], in[INTS];

/* The arguments after the file and any offset. */
#define DATA(buffer) buffer, INTS, MPI_INT

#define BLOCKING(name, c, ...) MPI_File_##name##c(file, __VA_ARGS__, &status)
#define NONBLOCKING(name, c, ...)                                                                  \
    (MPI_File_i##name##c(file, __VA_ARGS__, &request), MPI_Wait(&request, &status))
#define SPLIT(name, c, ...)                                                                        \
    (MPI_File_##name##_begin##c(file, __VA_ARGS__),                                                \
     MPI_File_##name##_end(file, #name[0] == 'w' ? out : in, &status))

static void begin(int is_shared)
{
    static int round;
    round++;
    for (int i = 0; i < INTS; i++)
        out[i] = (round * INTS + i) * size + rank, in[i] = -1;
    if (is_shared)
        view_as(file, MPI_INT);
    else
        view_interleaved(file, RUN, size);
    memset(&status, 0, sizeof status);
}

static void after_write(void)
{
    CHECK_EQ(count_of(&status, MPI_INT), INTS);
    memset(&status, 0, sizeof status);
    settle(file);
}

static void after_read(void)
{
    CHECK_EQ(count_of(&status, MPI_INT), INTS);
    CHECK(memcmp(in, out, sizeof in) == 0);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Reads back by other means what was written from `offset` on. */
static void check_written_at(MPI_Offset offset)
{
    int found[INTS];
    MPI_File_read_at(file, offset, DATA(found), MPI_STATUS_IGNORE);
    CHECK(memcmp(found, out, sizeof found) == 0);
}

#define EXPLICIT(form, kind, c)                                                                    \
    begin(0);                                                                                      \
    form(write_at##kind, c, SKIPPED, DATA(out));                                                   \
    after_write();                                                                                 \
    check_written_at(SKIPPED);                                                                     \
    form(read_at##kind, c, SKIPPED, DATA(in));                                                     \
    after_read();                                                                                  \
    CHECK_EQ(position_of(file), 0)

#define INDIVIDUAL(form, kind, c)                                                                  \
    begin(0);                                                                                      \
    MPI_File_seek(file, SKIPPED, MPI_SEEK_SET);                                                    \
    form(write##kind, c, DATA(out));                                                               \
    after_write();                                                                                 \
    check_written_at(SKIPPED);                                                                     \
    MPI_File_seek(file, -INTS, MPI_SEEK_CUR);                                                      \
    form(read##kind, c, DATA(in));                                                                 \
    after_read();                                                                                  \
    CHECK_EQ(position_of(file), SKIPPED + INTS)

#define ORDERED(form, c)                                                                           \
    begin(1);                                                                                      \
    form(write_ordered, c, DATA(out));                                                             \
    after_write();                                                                                 \
    check_written_at(rank * INTS);                                                                 \
    MPI_File_seek_shared(file, -size * INTS, MPI_SEEK_CUR);                                        \
    form(read_ordered, c, DATA(in));                                                               \
    after_read();                                                                                  \
    CHECK_EQ(shared_position_of(file), size * INTS);                                               \
    MPI_Barrier(MPI_COMM_WORLD)

/* The ranks go last to first, so that each reads what it wrote. */
#define IN_TURN(call)                                                                              \
    for (int turn = size - 1; turn >= 0; turn--) {                                                 \
        if (turn == rank)                                                                          \
            call;                                                                                  \
        MPI_Barrier(MPI_COMM_WORLD);                                                               \
    }

#define SHARED(form, c)                                                                            \
    begin(1);                                                                                      \
    IN_TURN(form(write_shared, c, DATA(out)));                                                     \
    after_write();                                                                                 \
    check_written_at((size - 1 - rank) * INTS);                                                    \
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);                                                   \
    IN_TURN(form(read_shared, c, DATA(in)));                                                       \
    after_read()

#define ALL_FORMS(c)                                                                               \
    EXPLICIT(BLOCKING, , c);                                                                       \
    EXPLICIT(NONBLOCKING, , c);                                                                    \
    EXPLICIT(BLOCKING, _all, c);                                                                   \
    EXPLICIT(NONBLOCKING, _all, c);                                                                \
    EXPLICIT(SPLIT, _all, c);                                                                      \
    INDIVIDUAL(BLOCKING, , c);                                                                     \
    INDIVIDUAL(NONBLOCKING, , c);                                                                  \
    INDIVIDUAL(BLOCKING, _all, c);                                                                 \
    INDIVIDUAL(NONBLOCKING, _all, c);                                                              \
    INDIVIDUAL(SPLIT, _all, c);                                                                    \
    SHARED(BLOCKING, c);                                                                           \
    SHARED(NONBLOCKING, c);                                                                        \
    ORDERED(BLOCKING, c);                                                                          \
    ORDERED(SPLIT, c)

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    file = open_scratch(MPI_INFO_NULL);
    ALL_FORMS();
#if MPI_VERSION >= 4
    ALL_FORMS(_c);
#endif
    MPI_File_close(&file);
    return test_end();
}
