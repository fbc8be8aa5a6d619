/* Opening, describing, sizing, closing and deleting files. */
#include "files.h"
#include <sys/stat.h>
#include <unistd.h>

static int has_hint(MPI_File file, const char *key, const char *expected)
{
    char value[64];
    int found;
    MPI_Info info;
    MPI_File_get_info(file, &info);
    MPI_Info_get(info, key, sizeof value - 1, value, &found);
    MPI_Info_free(&info);
    return found && (!expected || strcmp(value, expected) == 0);
}

static void description(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", "65536");
    MPI_Info_set(info, "romio_cb_write", "enable");
    MPI_Info_set(info, "nobody_knows_this", "at all");
    MPI_File file = open_scratch(info);
    CHECK(has_hint(file, "cb_buffer_size", "65536"));
    MPI_Info_set(info, "cb_buffer_size", "131072");
    MPI_File_set_info(file, info);
    if (on_shimpi()) {
        CHECK(has_hint(file, "cb_buffer_size", "131072"));
        CHECK(has_hint(file, "filename", "scratch0"));
        CHECK(!has_hint(file, "nobody_knows_this", NULL));
    }
    MPI_Info_free(&info);

    int mode, relation;
    MPI_File_get_amode(file, &mode);
    CHECK_EQ(mode, MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE);
    MPI_Group group, world;
    MPI_File_get_group(file, &group);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_compare(group, world, &relation);
    CHECK_EQ(relation, MPI_IDENT);
    MPI_Group_free(&group);
    MPI_Group_free(&world);
    CHECK(MPI_File_f2c(MPI_File_c2f(file)) == file);

    MPI_File_close(&file);
    CHECK(file == MPI_FILE_NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(access("scratch0", F_OK) != 0);
}

static void check_size(MPI_File file, MPI_Offset expected)
{
    settle(file);
    CHECK_EQ(size_of(file), expected);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void sizes(void)
{
    MPI_File file = open_scratch(MPI_INFO_NULL);
    check_size(file, 0);
    if (rank == size - 1)
        MPI_File_write_at(file, 0, "kept", 5, MPI_CHAR, MPI_STATUS_IGNORE);
    check_size(file, 5);
    MPI_File_preallocate(file, 100000);
    check_size(file, 100000);
    MPI_File_preallocate(file, 10);
    check_size(file, 100000);
    MPI_File_set_size(file, 5LL << 30);
    check_size(file, 5LL << 30);
    MPI_File_set_size(file, 3);
    check_size(file, 3);

    char text[8] = "-------";
    MPI_Status status;
    MPI_File_read_at(file, 0, text, 7, MPI_CHAR, &status);
    CHECK_EQ(count_of(&status, MPI_CHAR), 3);
    CHECK(strcmp(text, "kep----") == 0);
    MPI_File_read_at(file, 3, text, 7, MPI_CHAR, &status);
    CHECK_EQ(count_of(&status, MPI_CHAR), 0);
    MPI_File_close(&file);
}

static MPI_File open_with(const char *name, int mode)
{
    MPI_File file;
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(MPI_File_open(MPI_COMM_WORLD, name, mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

static void modes_and_names(void)
{
    MPI_File file = open_with("ufs:log", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_UNIQUE_OPEN);
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    file = open_with("log", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_APPEND);
    CHECK_EQ(position_of(file), size * sizeof(int));
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    file = open_with("log", MPI_MODE_RDONLY | MPI_MODE_SEQUENTIAL);
    for (int half = 0; half < 2; half++) {
        int found = -1;
        MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native",
                          MPI_INFO_NULL);
        MPI_File_read_ordered(file, &found, 1, MPI_INT, MPI_STATUS_IGNORE);
        CHECK_EQ(found, rank);
    }
    MPI_File_close(&file);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        CHECK_EQ(MPI_File_delete("ufs:log", MPI_INFO_NULL), MPI_SUCCESS);
        CHECK(access("log", F_OK) != 0);
    }
}

static void a_file_for_each_rank(void)
{
    char name[32];
    snprintf(name, sizeof name, "own%d", rank);
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "file_perm", "600");
    MPI_File file;
    MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_CREATE | MPI_MODE_WRONLY, info, &file);
    MPI_File_write_all(file, name, rank % 4 + 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Info_free(&info);
    struct stat found;
    CHECK(stat(name, &found) == 0);
    CHECK_EQ(found.st_size, rank % 4 + 1);
    if (on_shimpi())
        CHECK_EQ(found.st_mode & 0777, 0600);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    description();
    sizes();
    modes_and_names();
    a_file_for_each_rank();
    return test_end();
}
