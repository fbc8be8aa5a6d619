/* User-defined operations: operand order, derived types, and handles freed early. */
#include "check.h"

/* The map x -> scale * x + shift. Composing two does not commute. `gap` is not in the type. */
struct line {
    unsigned scale, gap, shift;
};

enum { N = 30000, GAP = 77 };

/* MPI_DATATYPE_NULL once it has been freed. */
static MPI_Datatype line_type;

static struct line composed(struct line first, struct line second)
{
    return (struct line){first.scale * second.scale, GAP, first.shift * second.scale + second.shift};
}

static void compose(void *in, void *inout, int *count, MPI_Datatype *type)
{
    int bytes;
    MPI_Type_size(*type, &bytes);
    CHECK_EQ(bytes, 2 * sizeof(unsigned));
    CHECK(*type == line_type || line_type == MPI_DATATYPE_NULL);
    struct line *first = in, *second = inout;
    for (int i = 0; i < *count; i++)
        second[i] = composed(first[i], second[i]);
}

static struct line line_of(int owner, int i)
{
    return (struct line){3 + 2 * owner + i, GAP, 7 * owner + i};
}

static struct line *lines_of(int owner)
{
    struct line *lines = test_alloc(N * sizeof *lines);
    for (int i = 0; i < N; i++)
        lines[i] = line_of(owner, i);
    return lines;
}

/* Frees `lines`, which should be the composition of those of `owners` owners. */
static void check_composed(struct line *lines, int owners)
{
    for (int i = 0; i < N; i++) {
        struct line expected = line_of(0, i);
        for (int owner = 1; owner < owners; owner++)
            expected = composed(expected, line_of(owner, i));
        CHECK(memcmp(&lines[i], &expected, sizeof expected) == 0);
    }
    free(lines);
}

#if MPI_VERSION >= 4
static void subtract(void *in, void *inout, MPI_Count *count, MPI_Datatype *type)
{
    CHECK(*type == MPI_INT);
    for (MPI_Count i = 0; i < *count; i++)
        ((int *)inout)[i] = ((int *)in)[i] - ((int *)inout)[i];
}

static void large_count_form(void)
{
    MPI_Op op;
    int in[] = {10, 20}, inout[] = {1, 2};
    MPI_Op_create_c(subtract, 0, &op);
    MPI_Reduce_local_c(in, inout, 2, MPI_INT, op);
    CHECK(inout[0] == 9 && inout[1] == 18);
    MPI_Op_free(&op);
}
#endif

static int commutes(MPI_Op op)
{
    int flag;
    MPI_Op_commutative(op, &flag);
    return flag;
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    MPI_Op op;
    MPI_Op_create(compose, 1, &op);
    CHECK(commutes(op) && commutes(MPI_SUM));
    MPI_Op_free(&op);
    CHECK(op == MPI_OP_NULL);
    MPI_Op_create(compose, 0, &op);
    CHECK(!commutes(op));
    MPI_Type_vector(2, 1, 2, MPI_UNSIGNED, &line_type);
    MPI_Type_commit(&line_type);

    struct line *in = lines_of(0), *inout = lines_of(1);
    MPI_Reduce_local(in, inout, N, line_type, op);
    check_composed(inout, 2);
    free(in);

    MPI_Request request;
    inout = lines_of(rank);
    MPI_Iallreduce(MPI_IN_PLACE, inout, N, line_type, op, MPI_COMM_WORLD, &request);
    MPI_Op_free(&op);
    MPI_Type_free(&line_type);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_composed(inout, size);
#if MPI_VERSION >= 4
    large_count_form();
#endif
    return test_end();
}
