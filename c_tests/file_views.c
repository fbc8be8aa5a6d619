/* Views, the pointers within them, and atomic mode. */
#include "files.h"

static void columns_of_a_matrix(void)
{
    enum { ROWS = 5, OWN = 3, HEADER = 10 };
    int sizes[] = {ROWS, OWN * size}, parts[] = {ROWS, OWN}, starts[] = {0, OWN * rank};
    MPI_Datatype columns;
    MPI_Type_create_subarray(2, sizes, parts, starts, MPI_ORDER_C, MPI_INT, &columns);
    MPI_Type_commit(&columns);
    MPI_File file = open_scratch(MPI_INFO_NULL);
    MPI_File_set_view(file, HEADER, MPI_INT, columns, "native", MPI_INFO_NULL);
    MPI_Type_free(&columns);

    MPI_Offset displacement, offset;
    MPI_Datatype etype;
    char datarep[MPI_MAX_DATAREP_STRING];
    int bytes, cells[ROWS * OWN];
    MPI_File_get_view(file, &displacement, &etype, &columns, datarep);
    MPI_Type_size(columns, &bytes);
    MPI_Type_free(&columns);
    CHECK(displacement == HEADER && etype == MPI_INT && strcmp(datarep, "native") == 0);
    CHECK_EQ(bytes, sizeof cells);

    for (int i = 0; i < LENGTH(cells); i++) {
        cells[i] = i / OWN * OWN * size + OWN * rank + i % OWN;
        MPI_File_get_byte_offset(file, i, &offset);
        CHECK_EQ(offset, HEADER + cells[i] * sizeof(int));
    }
    MPI_File_write(file, cells, 4, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_write(file, cells + 4, LENGTH(cells) - 4, MPI_INT, MPI_STATUS_IGNORE);
    settle(file);
    MPI_File_seek(file, -2, MPI_SEEK_END);
    CHECK_EQ(position_of(file), LENGTH(cells) - 2);

    MPI_File_set_view(file, HEADER, MPI_INT, MPI_INT, "internal", MPI_INFO_NULL);
    CHECK_EQ(position_of(file), 0);
    MPI_File_set_view(file, HEADER, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    for (int i = 0, cell; i < ROWS * OWN * size; i++) {
        MPI_File_read(file, &cell, 1, MPI_INT, MPI_STATUS_IGNORE);
        CHECK_EQ(cell, i);
    }
    MPI_File_seek_shared(file, -1, MPI_SEEK_END);
    CHECK_EQ(shared_position_of(file), ROWS * OWN * size - 1);
    MPI_File_close(&file);
}

/* As IOR does: one record in memory, with an extent of 0, goes to many places beyond 4 GiB. */
static void one_record_many_times(void)
{
    enum { WORDS = 1024, SEGMENTS = 3 };
    static long long out[WORDS], in[WORDS];
    MPI_Datatype record, repeated, strided;
    MPI_Type_contiguous(WORDS, MPI_LONG_LONG, &record);
    MPI_Type_create_resized(record, 0, 0, &repeated);
    MPI_Type_create_resized(record, 0, size * sizeof out, &strided);
    MPI_Type_commit(&record);
    MPI_Type_commit(&repeated);
    MPI_Type_commit(&strided);
    for (int i = 0; i < WORDS; i++)
        out[i] = i * size + rank;

    MPI_File file = open_scratch(MPI_INFO_NULL);
    MPI_File_set_view(file, (5LL << 30) + rank * sizeof out, record, strided, "native",
                      MPI_INFO_NULL);
    MPI_Status status;
    MPI_File_write_all(file, out, SEGMENTS, repeated, &status);
    CHECK_EQ(count_of(&status, repeated), SEGMENTS);
    MPI_File_write(file, out, SEGMENTS, repeated, &status);
    settle(file);
    CHECK_EQ(size_of(file), (5LL << 30) + 2 * SEGMENTS * size * sizeof out);
    for (int segment = 0; segment < 2 * SEGMENTS; segment++) {
        memset(in, 0, sizeof in);
        MPI_File_read_at(file, segment, in, 1, repeated, &status);
        CHECK(memcmp(in, out, sizeof in) == 0);
    }
    MPI_File_close(&file);
    MPI_Type_free(&record);
    MPI_Type_free(&repeated);
    MPI_Type_free(&strided);
}

/* Records that race for the shared pointer all arrive, and each rank's stay in order. */
static void a_shared_log(void)
{
    enum { RECORDS = 50 };
    MPI_File file = open_scratch(MPI_INFO_NULL);
    for (int i = 0; i < RECORDS; i++)
        MPI_File_write_shared(file, (int[]){rank, i}, 2, MPI_INT, MPI_STATUS_IGNORE);
    settle(file);
    CHECK_EQ(shared_position_of(file), size * RECORDS * 2 * sizeof(int));
    int *seen = test_alloc(size * sizeof(int));
    for (int i = 0, record[2]; i < size * RECORDS; i++) {
        MPI_File_read(file, record, 2, MPI_INT, MPI_STATUS_IGNORE);
        CHECK_EQ(record[1], seen[record[0]]++);
    }
    free(seen);
    MPI_File_close(&file);
}

/* All ranks write and read the same scattered ints. No read may see a mixture. */
static void atomic_mode(void)
{
    enum { COUNT = 200 };
    int flag, data[COUNT];
    MPI_File file = open_scratch(MPI_INFO_NULL);
    MPI_File_get_atomicity(file, &flag);
    CHECK(!flag);
    MPI_File_set_atomicity(file, 1);
    MPI_File_get_atomicity(file, &flag);
    CHECK(flag);
    MPI_Datatype scattered;
    MPI_Type_vector(COUNT, 1, 3, MPI_INT, &scattered);
    MPI_Type_commit(&scattered);
    MPI_File_set_view(file, 0, MPI_INT, scattered, "native", MPI_INFO_NULL);
    for (int round = 0; round < 100; round++) {
        for (int i = 0; i < COUNT; i++)
            data[i] = round * size + rank;
        MPI_File_write_at(file, 0, data, COUNT, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at(file, 0, data, COUNT, MPI_INT, MPI_STATUS_IGNORE);
        for (int i = 0; i < COUNT; i++)
            CHECK_EQ(data[i], data[0]);
    }
    MPI_File_close(&file);
    MPI_Type_free(&scattered);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    columns_of_a_matrix();
    one_record_many_times();
    a_shared_log();
    atomic_mode();
    return test_end();
}
