/* Collective reads and writes of pieces that interleave, with holes, overlaps and ends of file. */
#include "files.h"

enum { UNTOUCHED = -7 };

static int *ints(int count, int value)
{
    int *array = test_alloc(count * sizeof(int));
    for (int i = 0; i < count; i++)
        array[i] = value;
    return array;
}

static void fill(MPI_File file, int count)
{
    int *old = ints(count, UNTOUCHED);
    view_as(file, MPI_INT);
    if (rank == 0)
        MPI_File_write_at(file, 0, old, count, MPI_INT, MPI_STATUS_IGNORE);
    settle(file);
    free(old);
}

static unsigned next_random(unsigned *state)
{
    *state = *state * 1664525 + 1013904223;
    return *state >> 12;
}

/* Deals runs of the file's ints to random ranks, or to none. Each int is given its own index. */
static void random_pieces(unsigned seed, int longest, const char *buffer_size, const char *nodes)
{
    enum { TOTAL = 30000 };
    int *owners = ints(TOTAL, -1), *lengths = ints(TOTAL, 0), *starts = ints(TOTAL, 0);
    int *out = ints(2 * TOTAL, 0), *in = ints(2 * TOTAL, UNTOUCHED), runs = 0, count = 0;
    int idle = seed % 3 == 0 ? (int)seed % size : -1, choices = size + seed % 2;
    for (int at = 0; at < TOTAL;) {
        int owner = next_random(&seed) % choices, length = 1 + next_random(&seed) % longest;
        owner = owner == idle || owner == size ? -1 : owner;
        length = length < TOTAL - at ? length : TOTAL - at;
        if (owner == rank)
            starts[runs] = at, lengths[runs++] = length;
        for (; length > 0; length--, at++) {
            owners[at] = owner;
            if (owner == rank)
                out[2 * count++] = at;
        }
    }

    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", buffer_size);
    MPI_Info_set(info, "cb_nodes", nodes);
    MPI_File file = open_scratch(info);
    MPI_Info_free(&info);
    fill(file, TOTAL);
    MPI_Datatype pieces, spaced;
    MPI_Type_indexed(runs, lengths, starts, MPI_INT, &pieces);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&pieces);
    MPI_Type_commit(&spaced);
    MPI_File_set_view(file, 0, MPI_INT, pieces, "native", MPI_INFO_NULL);

    MPI_Status status;
    MPI_File_write_at_all(file, 0, out, count, spaced, &status);
    CHECK_EQ(count_of(&status, MPI_INT), count);
    MPI_File_read_at_all(file, 0, in, count, spaced, &status);
    CHECK_EQ(count_of(&status, MPI_INT), count);
    for (int i = 0; i < 2 * count; i++)
        CHECK_EQ(in[i], i % 2 ? UNTOUCHED : out[i]);
    MPI_File_read_at(file, 0, in, count, MPI_INT, &status);
    for (int i = 0; i < count; i++)
        CHECK_EQ(in[i], out[2 * i]);

    settle(file);
    view_as(file, MPI_INT);
    MPI_File_read_at_all(file, 0, in, TOTAL, MPI_INT, &status);
    for (int i = 0; i < TOTAL; i++)
        CHECK_EQ(in[i], owners[i] < 0 ? UNTOUCHED : i);
    MPI_File_close(&file);
    MPI_Type_free(&pieces);
    MPI_Type_free(&spaced);
    free(owners), free(lengths), free(starts), free(out), free(in);
}

/* The ranks all write every other int, so that the bytes add up to more than they cover. */
static void overlaps_leave_their_holes(void)
{
    enum { COUNT = 500 };
    MPI_File file = open_scratch(MPI_INFO_NULL);
    fill(file, 2 * COUNT);
    MPI_Datatype alternate;
    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &alternate);
    MPI_Type_commit(&alternate);
    MPI_File_set_view(file, 0, MPI_INT, alternate, "native", MPI_INFO_NULL);
    int *data = ints(2 * COUNT, 5);
    MPI_File_write_all(file, data, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    settle(file);
    view_as(file, MPI_INT);
    MPI_File_read(file, data, 2 * COUNT, MPI_INT, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2 * COUNT; i++)
        CHECK_EQ(data[i], i % 2 ? UNTOUCHED : 5);
    MPI_File_close(&file);
    MPI_Type_free(&alternate);
    free(data);
}

/* Several calls are under way at once, each of megabytes, and end in the other order. */
static void overlapping_calls(void)
{
    enum { CALLS = 3, COUNT = 300000 };
    MPI_File file = open_scratch(MPI_INFO_NULL);
    view_interleaved(file, 250, size);
    int *data = ints(CALLS * COUNT, 0);
    for (int i = 0; i < CALLS * COUNT; i++)
        data[i] = i * size + rank;
    MPI_Request requests[CALLS];
    for (int call = 0; call < CALLS; call++)
        MPI_File_iwrite_all(file, data + call * COUNT, COUNT, MPI_INT, &requests[call]);
    CHECK_EQ(position_of(file), CALLS * COUNT);
    for (int call = CALLS - 1; call >= 0; call--)
        MPI_Wait(&requests[call], MPI_STATUS_IGNORE);
    memset(data, 0, CALLS * COUNT * sizeof(int));
    MPI_File_read_at(file, 0, data, CALLS * COUNT, MPI_INT, MPI_STATUS_IGNORE);
    for (int i = 0; i < CALLS * COUNT; i++)
        CHECK_EQ(data[i], i * size + rank);
    MPI_File_close(&file);
    free(data);
}

static void reads_stop_at_the_end(void)
{
    enum { RUN = 10, WHOLE = 300, WANTED = 1000 * RUN };
    MPI_File file = open_scratch(MPI_INFO_NULL);
    fill(file, WHOLE * RUN * size + 3);
    view_interleaved(file, RUN, size);
    for (int together = 0; together < 2; together++) {
        int *in = ints(WANTED, 0), expected = WHOLE * RUN + (rank == 0 ? 3 : 0);
        MPI_Status status;
        (together ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, in, WANTED, MPI_INT, &status);
        CHECK_EQ(count_of(&status, MPI_INT), expected);
        for (int i = 0; i < WANTED; i++)
            CHECK_EQ(in[i], i < expected ? UNTOUCHED : 0);
        free(in);
    }
    MPI_File_close(&file);
}

/* The time must go with the data, and not with the 100 GiB that it spans. */
static void sparse(void)
{
    MPI_File file = open_scratch(MPI_INFO_NULL);
    view_interleaved(file, 1, 1 << 30);
    int out[25], in[LENGTH(out)];
    for (int i = 0; i < LENGTH(out); i++)
        out[i] = i * size + rank;
    MPI_File_write_at_all(file, 0, out, LENGTH(out), MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, 0, in, LENGTH(in), MPI_INT, MPI_STATUS_IGNORE);
    CHECK(memcmp(in, out, sizeof in) == 0);
    MPI_File_close(&file);
}

static long writes_so_far(void)
{
    long count = -1;
    char line[64];
    FILE *accounts = fopen("/proc/thread-self/io", "r");
    while (accounts && fgets(line, sizeof line, accounts))
        sscanf(line, "syscw: %ld", &count);
    if (accounts)
        fclose(accounts);
    return count;
}

static void small_pieces_become_large_writes(void)
{
    enum { COUNT = 100000 };
    MPI_File file = open_scratch(MPI_INFO_NULL);
    view_interleaved(file, 2, size);
    int *data = ints(COUNT, rank);
    long before = writes_so_far();
    MPI_File_write_all(file, data, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    if (before < 0)
        puts("skipped counting writes: this kernel keeps no accounts");
    else
        CHECK(writes_so_far() - before < COUNT / 200);
    MPI_File_close(&file);
    free(data);
}

/* The standard forbids this order, but other MPIs allow it. */
static void crossing_forms(void)
{
    enum { COUNT = 64 };
    int data[2][COUNT], back[2][COUNT];
    for (int i = 0; i < 2 * COUNT; i++)
        data[i / COUNT][i % COUNT] = i * size + rank;
    MPI_File file;
    MPI_Datatype spaced;
    MPI_Request request;
    MPI_File_open(MPI_COMM_WORLD, "crossing", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_Type_create_resized(MPI_INT, 0, size * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_set_view(file, rank * sizeof(int), MPI_INT, spaced, "native", MPI_INFO_NULL);
    if (rank == 0)
        MPI_File_iwrite_at_all(file, 0, data[0], COUNT, MPI_INT, &request);
    MPI_File_write_at_all(file, COUNT, data[1], COUNT, MPI_INT, MPI_STATUS_IGNORE);
    if (rank != 0)
        MPI_File_iwrite_at_all(file, 0, data[0], COUNT, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_read_at_all(file, 0, back, 2 * COUNT, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(memcmp(data, back, sizeof data) == 0);
    MPI_File_close(&file);
    MPI_Type_free(&spaced);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    const char *buffer_sizes[] = {"4096", "10001", "1048576"}, *nodes[] = {"1", "2", "3", "99"};
    for (int seed = 0; seed < 12; seed++)
        random_pieces(seed, seed < 6 ? 9 : 700, buffer_sizes[seed / 2 % 3], nodes[seed % 4]);
    overlapping_calls();
    small_pieces_become_large_writes();
    if (on_shimpi()) {
        overlaps_leave_their_holes();
        reads_stop_at_the_end();
        sparse();
        crossing_forms();
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return test_end();
}
