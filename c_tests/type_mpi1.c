/* The names and the bound markers of MPI 1, which old textbooks still use. */
#include "check.h"

/* Open MPI's header refuses these names. */
#ifndef OPEN_MPI
static void check_bounds(MPI_Datatype type, MPI_Aint lower, MPI_Aint upper)
{
    MPI_Aint value;
    MPI_Type_lb(type, &value);
    CHECK_EQ(value, lower);
    MPI_Type_ub(type, &value);
    CHECK_EQ(value, upper);
    MPI_Type_extent(type, &value);
    CHECK_EQ(value, upper - lower);
}

static void old_names(void)
{
    int values[4] = {0};
    MPI_Aint first, last;
    MPI_Address(&values[0], &first);
    MPI_Address(&values[3], &last);
    CHECK_EQ(last - first, 12);

    MPI_Datatype type, twice;
    MPI_Type_hvector(2, 1, 12, MPI_INT, &type);
    check_bounds(type, 0, 16);
    MPI_Type_free(&type);
    MPI_Type_hindexed(2, (int[]){1, 2}, (MPI_Aint[]){20, 4}, MPI_INT, &type);
    check_bounds(type, 4, 24);
    MPI_Type_free(&type);

    MPI_Datatype fields[] = {MPI_LB, MPI_INT, MPI_UB};
    MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-3, 0, 6}, fields, &type);
    check_bounds(type, -3, 6);
    MPI_Type_contiguous(2, type, &twice);
    check_bounds(twice, -3, 15);
    MPI_Type_free(&twice);
    MPI_Type_free(&type);
}

static int errors_seen;

static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    errors_seen++;
}

static void old_error_handlers(void)
{
    MPI_Errhandler made, found;
    MPI_Errhandler_create(count_error, &made);
    MPI_Errhandler_set(MPI_COMM_SELF, made);
    MPI_Errhandler_get(MPI_COMM_SELF, &found);
    CHECK(found == made);
    MPI_Comm_call_errhandler(MPI_COMM_SELF, MPI_ERR_OTHER);
    CHECK_EQ(errors_seen, 1);
    MPI_Errhandler_free(&found);
    MPI_Errhandler_free(&made);
}
#endif

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
#ifndef OPEN_MPI
    old_names();
    old_error_handlers();
#endif
    return test_end();
}
