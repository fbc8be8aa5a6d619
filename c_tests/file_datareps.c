/* Files that store data otherwise than memory does. */
#include "files.h"

static void check_bytes(MPI_File file, MPI_Offset offset, const void *expected, int count)
{
    char found[16];
    settle(file);
    view_as(file, MPI_BYTE);
    MPI_File_read_at(file, offset, found, count, MPI_BYTE, MPI_STATUS_IGNORE);
    CHECK(memcmp(found, expected, count) == 0);
}

static void external32(void)
{
    MPI_File file = open_scratch(MPI_INFO_NULL);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL);
    int out[] = {0x01020304, rank}, in[2];
    MPI_File_write_at_all(file, 2 * rank, out, 2, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 2 * rank, in, 2, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(memcmp(in, out, sizeof in) == 0);
    check_bytes(file, 8 * rank, (char[]){1, 2, 3, 4, 0, 0, 0, rank}, 8);
    MPI_File_close(&file);
}

/* A long has four bytes in external32, so the filetype shrinks with it. */
static void types_change_size(void)
{
    MPI_Datatype strided;
    MPI_Type_vector(2, 1, size, MPI_LONG, &strided);
    MPI_Type_commit(&strided);
    MPI_File file = open_scratch(MPI_INFO_NULL);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    MPI_File_set_view(file, 4 * rank, MPI_LONG, strided, "external32", MPI_INFO_NULL);
    MPI_Aint extent;
    MPI_File_get_type_extent(file, strided, &extent);
    CHECK_EQ(extent, 4 * (size + 1));

    long out[] = {rank, -2}, in[] = {7, 7, 7}, huge = 1L << 40;
    MPI_Status status;
    CHECK_CLASS(MPI_File_write(file, &huge, 1, MPI_LONG, &status), MPI_ERR_CONVERSION);
    MPI_File_write_all(file, out, 2, MPI_LONG, &status);
    CHECK_EQ(count_of(&status, MPI_LONG), 2);
    check_bytes(file, 4 * (size + rank), "\xff\xff\xff\xfe", 4);

    MPI_File_set_view(file, 4 * (2 * size - 1), MPI_LONG, MPI_LONG, "external32", MPI_INFO_NULL);
    MPI_Datatype three;
    MPI_Type_contiguous(3, MPI_LONG, &three);
    MPI_Type_commit(&three);
    MPI_File_read(file, in, 1, three, &status);
    CHECK_EQ(count_of(&status, MPI_LONG), 1);
    CHECK(in[0] == -2 && in[1] == 7);
    MPI_File_close(&file);
    MPI_Type_free(&strided);
    MPI_Type_free(&three);
}

/* The program's representation stores an int as one byte, plus a bias. */
static int one_byte(MPI_Datatype type, MPI_Aint *extent, void *bias)
{
    CHECK(type == MPI_INT && bias != NULL);
    *extent = 1;
    return MPI_SUCCESS;
}

static int widen(void *ints, MPI_Datatype type, int count, void *bytes, MPI_Offset at, void *bias)
{
    CHECK(type == MPI_INT);
    for (int i = 0; i < count; i++)
        ((int *)ints)[at + i] = ((char *)bytes)[i] - *(int *)bias;
    return MPI_SUCCESS;
}

static int narrow(void *ints, MPI_Datatype type, int count, void *bytes, MPI_Offset at, void *bias)
{
    CHECK(type == MPI_INT);
    for (int i = 0; i < count; i++) {
        if (((int *)ints)[at + i] > 25)
            return MPI_ERR_OTHER;
        ((char *)bytes)[i] = ((int *)ints)[at + i] + *(int *)bias;
    }
    return MPI_SUCCESS;
}

static void the_programs_own(void)
{
    static int bias = 'a';
    CHECK_EQ(MPI_Register_datarep("letters", widen, narrow, one_byte, &bias), MPI_SUCCESS);
    MPI_File file = open_scratch(MPI_INFO_NULL);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "letters", MPI_INFO_NULL);
    int out[] = {12, 15, 8}, in[3], too_large = 26;
    MPI_Status status;
    MPI_File_write_ordered(file, out, 3, MPI_INT, &status);
    MPI_File_read_at(file, 3 * rank, in, 3, MPI_INT, &status);
    CHECK_EQ(count_of(&status, MPI_INT), 3);
    CHECK(memcmp(in, out, sizeof in) == 0);
    CHECK_CLASS(MPI_File_write(file, &too_large, 1, MPI_INT, &status), MPI_ERR_CONVERSION);
    check_bytes(file, 3 * rank, "mpi", 3);
    MPI_File_close(&file);
}

static void names_are_taken_once(void)
{
    CHECK_CLASS(MPI_Register_datarep("same", NULL, NULL, one_byte, NULL), MPI_SUCCESS);
    CHECK_CLASS(MPI_Register_datarep("same", NULL, NULL, one_byte, NULL), MPI_ERR_DUP_DATAREP);
#if MPI_VERSION >= 4
    CHECK_CLASS(MPI_Register_datarep_c("same", NULL, NULL, one_byte, NULL), MPI_ERR_DUP_DATAREP);
    MPI_File file = open_scratch(MPI_INFO_NULL);
    MPI_Count extent;
    MPI_File_get_type_extent_c(file, MPI_DOUBLE, &extent);
    CHECK_EQ(extent, sizeof(double));
    MPI_File_close(&file);
#endif
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    external32();
    names_are_taken_once();
    /* MPICH neither converts with a program's functions nor rescales a filetype. */
    if (on_shimpi()) {
        types_change_size();
        the_programs_own();
    }
    return test_end();
}
