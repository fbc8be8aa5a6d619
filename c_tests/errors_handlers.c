/* Error classes and strings, a program's own codes, and its own handlers on communicators. */
#include "check.h"

static int calls, last_class;
static MPI_Comm last_comm;

static void record(MPI_Comm *comm, int *code, ...)
{
    calls++;
    last_comm = *comm;
    MPI_Error_class(*code, &last_class);
}

static void classes(void)
{
    const int predefined[] = {MPI_SUCCESS, MPI_ERR_BUFFER, MPI_ERR_RANK,     MPI_ERR_TRUNCATE,
                              MPI_ERR_IO,  MPI_ERR_WIN,    MPI_ERR_RMA_RANGE};
    for (size_t i = 0; i < sizeof predefined / sizeof *predefined; i++) {
        char text[MPI_MAX_ERROR_STRING];
        int class, length;
        MPI_Error_class(predefined[i], &class);
        CHECK_EQ(class, predefined[i]);
        MPI_Error_string(predefined[i], text, &length);
        CHECK(length > 0 && length == (int)strlen(text));
    }
}

static void own_codes(void)
{
    char text[MPI_MAX_ERROR_STRING];
    int class, code, rank_code, found, length, *last_used;
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_code(MPI_ERR_RANK, &rank_code);
    CHECK(class > MPI_ERR_LASTCODE && code != class);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last_used, &found);
    CHECK(found && *last_used >= class);
    MPI_Error_class(code, &found);
    CHECK_EQ(found, class);
    MPI_Error_class(rank_code, &found);
    CHECK_EQ(found, MPI_ERR_RANK);
    MPI_Error_string(code, text, &length);
    CHECK_EQ(length, 0);
    MPI_Add_error_string(code, "the mesh is tangled");
    MPI_Error_string(code, text, &length);
    CHECK(strcmp(text, "the mesh is tangled") == 0);
#if MPI_VERSION >= 5
    if (on_shimpi())
        CHECK_CLASS(MPI_Remove_error_class(class), MPI_ERR_ARG);
    CHECK_EQ(MPI_Remove_error_string(code), MPI_SUCCESS);
    MPI_Error_string(code, text, &length);
    CHECK_EQ(length, 0);
    CHECK_EQ(MPI_Remove_error_code(code), MPI_SUCCESS);
    CHECK_EQ(MPI_Remove_error_class(class), MPI_SUCCESS);
#endif
}

static void own_handler(void)
{
    MPI_Errhandler handler, found;
    MPI_Comm comm, child;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_get_errhandler(comm, &found);
    CHECK(found == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&found);
    CHECK(found == MPI_ERRHANDLER_NULL);

    MPI_Comm_create_errhandler(record, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Comm_get_errhandler(comm, &found);
    CHECK(found == handler);
    MPI_Errhandler_free(&found);
    if (on_shimpi())
        CHECK(MPI_File_set_errhandler(MPI_FILE_NULL, handler) != MPI_SUCCESS);
    MPI_Errhandler_free(&handler);

    /* The handler outlives its handle, and new communicators inherit it. */
    MPI_Comm_split(comm, 0, 0, &child);
    if (on_shimpi())
        CHECK_CLASS(MPI_Send(&rank, 1, MPI_INT, size, 0, child), MPI_ERR_RANK);
    else
        MPI_Comm_call_errhandler(child, MPI_ERR_RANK);
    CHECK(calls == 1 && last_comm == child && last_class == MPI_ERR_RANK);
    CHECK_EQ(MPI_Comm_call_errhandler(comm, MPI_ERR_TAG), MPI_SUCCESS);
    CHECK(calls == 2 && last_comm == comm && last_class == MPI_ERR_TAG);

    /* A library saves the caller's handler and puts it back. */
    MPI_Comm_get_errhandler(comm, &found);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK_EQ(MPI_Comm_call_errhandler(comm, MPI_ERR_TAG), MPI_SUCCESS);
    MPI_Comm_set_errhandler(comm, found);
    MPI_Errhandler_free(&found);
    MPI_Comm_call_errhandler(comm, MPI_ERR_TAG);
    CHECK_EQ(calls, 3);
    MPI_Comm_free(&child);
    MPI_Comm_free(&comm);
}

static void record_file(MPI_File *file, int *code, ...)
{
    CHECK(*file == MPI_FILE_NULL);
    MPI_Error_class(*code, &last_class);
}

/* The handler of MPI_FILE_NULL is the default for files. */
static void default_file_handler(void)
{
    MPI_Errhandler handler;
    MPI_File_get_errhandler(MPI_FILE_NULL, &handler);
    CHECK(handler == MPI_ERRORS_RETURN);
    MPI_Errhandler_free(&handler);
    MPI_File_create_errhandler(record_file, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_Errhandler_free(&handler);
    if (on_shimpi()) {
        int code = MPI_File_delete(NULL, MPI_INFO_NULL);
        CHECK(code != MPI_SUCCESS && class_of(code) == last_class);
    }
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    classes();
    own_codes();
    own_handler();
    default_file_handler();
    return test_end();
}
