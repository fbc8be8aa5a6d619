/* Starting and ending MPI, and the questions that may be asked before, between and after. */
#include "check.h"

static void check_phase(int expect_initialized, int expect_finalized)
{
    int initialized = -1, finalized = -1;
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    CHECK_EQ(initialized, expect_initialized);
    CHECK_EQ(finalized, expect_finalized);

    int version = -1, subversion = -1;
    MPI_Get_version(&version, &subversion);
    CHECK(version >= 3 && subversion >= 0);

    static char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = -1;
    MPI_Get_library_version(library, &length);
    CHECK(length > 0 && length < MPI_MAX_LIBRARY_VERSION_STRING);
    CHECK_EQ(library[length], '\0');
    if (on_shimpi())
        CHECK_EQ(strlen(library), length);
}

static void check_self(void)
{
    int self_rank = -1, self_size = -1;
    MPI_Comm_rank(MPI_COMM_SELF, &self_rank);
    MPI_Comm_size(MPI_COMM_SELF, &self_size);
    CHECK_EQ(self_rank, 0);
    CHECK_EQ(self_size, 1);
}

static void check_processor_name(void)
{
    char name[MPI_MAX_PROCESSOR_NAME];
    int length = -1;
    memset(name, 'x', sizeof name);
    MPI_Get_processor_name(name, &length);
    CHECK(length > 0 && length < MPI_MAX_PROCESSOR_NAME);
    CHECK_EQ(strlen(name), length);
}

static void check_clock(void)
{
    CHECK(MPI_Wtick() > 0 && MPI_Wtick() <= 1e-3);
    double start = MPI_Wtime();
    sleep_ms(10);
    double elapsed = MPI_Wtime() - start;
    CHECK(elapsed >= 0.009 && elapsed < 9);
}

static void check_profiling_names(void)
{
    int same_rank = -1;
    PMPI_Comm_rank(MPI_COMM_WORLD, &same_rank);
    CHECK_EQ(same_rank, rank);
    CHECK_EQ(MPI_Pcontrol(1), MPI_SUCCESS);
}

int main(void)
{
    check_phase(0, 0);
    test_begin(NULL, NULL);
    CHECK(0 <= rank && rank < size);
    check_phase(1, 0);
    check_self();
    check_processor_name();
    check_clock();
    check_profiling_names();
    CHECK_EQ(MPI_Finalize(), MPI_SUCCESS);
    check_phase(1, 1);
    return test_passed();
}
