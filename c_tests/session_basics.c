/* Sessions: before MPI_Init, beside it, and after MPI_Finalize. */
#include "check.h"

#if MPI_VERSION >= 4
static int handled;

static void record(MPI_Session *session, int *code, ...)
{
    CHECK(*session != MPI_SESSION_NULL);
    MPI_Error_class(*code, &handled);
}

/* Counts a process set's members with a collective. */
static int count_members(MPI_Session session, const char *pset)
{
    MPI_Group group;
    MPI_Comm comm;
    MPI_Info info;
    int one = 1, count, found;
    char value[16];
    int room = sizeof value;
    MPI_Group_from_session_pset(session, pset, &group);
    MPI_Comm_create_from_group(group, "org.example.count", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    MPI_Group_free(&group);
    MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, comm);
    MPI_Comm_free(&comm);
    MPI_Session_get_pset_info(session, pset, &info);
    MPI_Info_get_string(info, "mpi_size", &room, value, &found);
    CHECK(found && atoi(value) == count);
    MPI_Info_free(&info);
    return count;
}

static void process_sets(MPI_Session session)
{
    int count, standard = 0;
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
    for (int n = 0; n < count; n++) {
        char name[MPI_MAX_PSET_NAME_LEN];
        int length = 0;
        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, n, &length, NULL);
        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, n, &length, name);
        CHECK_EQ(length, (int)strlen(name) + 1);
        standard += strcmp(name, "mpi://WORLD") == 0 || strcmp(name, "mpi://SELF") == 0;
    }
    CHECK_EQ(standard, 2);
}

static void thread_level(MPI_Session session)
{
    MPI_Info info;
    char value[32];
    int room = sizeof value, found;
    MPI_Session_get_info(session, &info);
    MPI_Info_get_string(info, "thread_level", &room, value, &found);
    CHECK(found && strncmp(value, "MPI_THREAD_", 11) == 0);
    MPI_Info_free(&info);
}

static void handlers(MPI_Session session)
{
    MPI_Errhandler handler, found;
    MPI_Group group;
    MPI_Session_create_errhandler(record, &handler);
    MPI_Session_set_errhandler(session, handler);
    MPI_Session_get_errhandler(session, &found);
    CHECK(found == handler);
    MPI_Errhandler_free(&found);
    MPI_Errhandler_free(&handler);
    MPI_Session_call_errhandler(session, MPI_ERR_OTHER);
    CHECK_EQ(handled, MPI_ERR_OTHER);
    if (!on_shimpi())
        return;
    CHECK_CLASS(MPI_Group_from_session_pset(session, "mpi://nobody", &group), MPI_ERR_ARG);
    CHECK_EQ(handled, MPI_ERR_ARG);
}

int main(int argc, char **argv)
{
    MPI_Session first, second;
    int initialized;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &first);
    MPI_Initialized(&initialized);
    int before = count_members(first, "mpi://WORLD");

    test_begin(&argc, &argv);
    CHECK(!initialized);
    CHECK_EQ(before, size);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &second);
    CHECK_EQ(count_members(second, "mpi://SELF"), 1);
    process_sets(second);
    thread_level(second);
    handlers(second);
    MPI_Session_finalize(&second);
    CHECK(second == MPI_SESSION_NULL);
    MPI_Finalize();

    CHECK_EQ(count_members(first, "mpi://WORLD"), size);
    MPI_Session_finalize(&first);
    return test_passed();
}
#else
int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    return test_end();
}
#endif
