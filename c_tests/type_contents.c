/* Envelopes and contents give back each constructor's arguments. */
#include "check.h"

/* Frees `type`. `expected` holds its integers, then its addresses. Its old types are MPI_INT. */
static void check_contents(MPI_Datatype type, int combiner, int integers, int addresses, int types,
                           const int *expected)
{
    int counts[3], kind, ints[16];
    MPI_Aint aints[4];
    MPI_Datatype olds[4];
    MPI_Type_get_envelope(type, &counts[0], &counts[1], &counts[2], &kind);
    CHECK_EQ(kind, combiner);
    CHECK(counts[0] == integers && counts[1] == addresses && counts[2] == types);
    MPI_Type_get_contents(type, integers, addresses, types, ints, aints, olds);
    for (int i = 0; i < integers + addresses; i++)
        CHECK_EQ(i < integers ? ints[i] : aints[i - integers], expected[i]);
    for (int i = 0; i < types; i++)
        CHECK(olds[i] == MPI_INT);
    if (types > 0)
        MPI_Type_free(&type);
}

static const int distributions[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
static const int blocks[] = {MPI_DISTRIBUTE_DFLT_DARG, 2}, grid[] = {2, 3};
static const MPI_Datatype fields[] = {MPI_INT, MPI_INT};

static void plain_forms(void)
{
    const int lengths[] = {3, 4}, places[] = {5, 1}, sizes[] = {8, 9};
    const MPI_Aint bytes[] = {40, 8};
    MPI_Datatype t;
    MPI_Type_dup(MPI_INT, &t);
    check_contents(t, MPI_COMBINER_DUP, 0, 0, 1, NULL);
    MPI_Type_contiguous(7, MPI_INT, &t);
    check_contents(t, MPI_COMBINER_CONTIGUOUS, 1, 0, 1, (int[]){7});
    MPI_Type_vector(2, 3, -4, MPI_INT, &t);
    check_contents(t, MPI_COMBINER_VECTOR, 3, 0, 1, (int[]){2, 3, -4});
    MPI_Type_create_hvector(2, 3, 40, MPI_INT, &t);
    check_contents(t, MPI_COMBINER_HVECTOR, 2, 1, 1, (int[]){2, 3, 40});
    MPI_Type_indexed(2, lengths, places, MPI_INT, &t);
    check_contents(t, MPI_COMBINER_INDEXED, 5, 0, 1, (int[]){2, 3, 4, 5, 1});
    MPI_Type_create_hindexed(2, lengths, bytes, MPI_INT, &t);
    check_contents(t, MPI_COMBINER_HINDEXED, 3, 2, 1, (int[]){2, 3, 4, 40, 8});
    MPI_Type_create_indexed_block(2, 3, places, MPI_INT, &t);
    check_contents(t, MPI_COMBINER_INDEXED_BLOCK, 4, 0, 1, (int[]){2, 3, 5, 1});
    MPI_Type_create_hindexed_block(2, 3, bytes, MPI_INT, &t);
    check_contents(t, MPI_COMBINER_HINDEXED_BLOCK, 2, 2, 1, (int[]){2, 3, 40, 8});
    MPI_Type_create_struct(2, lengths, bytes, fields, &t);
    check_contents(t, MPI_COMBINER_STRUCT, 3, 2, 2, (int[]){2, 3, 4, 40, 8});
    MPI_Type_create_resized(MPI_INT, -4, 12, &t);
    check_contents(t, MPI_COMBINER_RESIZED, 0, 2, 1, (int[]){-4, 12});
    MPI_Type_create_subarray(2, sizes, lengths, places, MPI_ORDER_FORTRAN, MPI_INT, &t);
    check_contents(t, MPI_COMBINER_SUBARRAY, 8, 0, 1,
                   (int[]){2, 8, 9, 3, 4, 5, 1, MPI_ORDER_FORTRAN});
    MPI_Type_create_darray(6, 4, 2, sizes, distributions, blocks, grid, MPI_ORDER_C, MPI_INT, &t);
    check_contents(t, MPI_COMBINER_DARRAY, 12, 0, 1,
                   (int[]){6, 4, 2, 8, 9, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC,
                           MPI_DISTRIBUTE_DFLT_DARG, 2, 2, 3, MPI_ORDER_C});
    MPI_Type_create_f90_integer(4, &t);
    check_contents(t, MPI_COMBINER_F90_INTEGER, 1, 0, 0, (int[]){4});
    MPI_Type_create_f90_real(6, 30, &t);
    check_contents(t, MPI_COMBINER_F90_REAL, 2, 0, 0, (int[]){6, 30});
    MPI_Type_create_f90_complex(15, 300, &t);
    check_contents(t, MPI_COMBINER_F90_COMPLEX, 2, 0, 0, (int[]){15, 300});
}

#if MPI_VERSION >= 4
/* Frees `type`. `expected` holds its integers, then its large counts. */
static void check_large(MPI_Datatype type, int combiner, int integers, int large,
                        const int *expected)
{
    MPI_Count counts[4], larges[16];
    int kind, ints[16];
    MPI_Aint aints[1];
    MPI_Datatype olds[4];
    MPI_Type_get_envelope_c(type, &counts[0], &counts[1], &counts[2], &counts[3], &kind);
    CHECK_EQ(kind, combiner);
    CHECK(counts[0] == integers && counts[1] == 0 && counts[2] == large);
    MPI_Type_get_contents_c(type, integers, 0, large, counts[3], ints, aints, larges, olds);
    for (int i = 0; i < integers + large; i++)
        CHECK_EQ(i < integers ? ints[i] : larges[i - integers], expected[i]);
    CHECK(olds[0] == MPI_INT);
    if (on_shimpi() && large > 0)
        CHECK_CLASS(MPI_Type_get_envelope(type, ints, ints + 1, ints + 2, &kind), MPI_ERR_TYPE);
    MPI_Type_free(&type);
}

static void large_count_forms(void)
{
    const MPI_Count lengths[] = {3, 4}, places[] = {5, 1}, bytes[] = {40, 8}, sizes[] = {8, 9};
    MPI_Datatype t;
    MPI_Type_contiguous(7, MPI_INT, &t);
    check_large(t, MPI_COMBINER_CONTIGUOUS, 1, 0, (int[]){7});
    MPI_Type_contiguous_c(7, MPI_INT, &t);
    check_large(t, MPI_COMBINER_CONTIGUOUS, 0, 1, (int[]){7});
    MPI_Type_create_hvector_c(2, 3, 40, MPI_INT, &t);
    check_large(t, MPI_COMBINER_HVECTOR, 0, 3, (int[]){2, 3, 40});
    MPI_Type_create_indexed_block_c(2, 3, places, MPI_INT, &t);
    check_large(t, MPI_COMBINER_INDEXED_BLOCK, 0, 4, (int[]){2, 3, 5, 1});
    MPI_Type_create_struct_c(2, lengths, bytes, fields, &t);
    check_large(t, MPI_COMBINER_STRUCT, 0, 5, (int[]){2, 3, 4, 40, 8});
    MPI_Type_create_resized_c(MPI_INT, -4, 12, &t);
    check_large(t, MPI_COMBINER_RESIZED, 0, 2, (int[]){-4, 12});
    MPI_Type_create_subarray_c(2, sizes, lengths, places, MPI_ORDER_C, MPI_INT, &t);
    check_large(t, MPI_COMBINER_SUBARRAY, 2, 6, (int[]){2, MPI_ORDER_C, 8, 9, 3, 4, 5, 1});
    MPI_Type_create_darray_c(6, 4, 2, sizes, distributions, blocks, grid, MPI_ORDER_C, MPI_INT, &t);
    check_large(t, MPI_COMBINER_DARRAY, 10, 2,
                (int[]){6, 4, 2, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC,
                        MPI_DISTRIBUTE_DFLT_DARG, 2, 2, 3, MPI_ORDER_C, 8, 9});
}
#endif

static void a_freed_old_type_comes_back(void)
{
    MPI_Datatype inner, outer;
    MPI_Type_vector(2, 3, 4, MPI_INT, &inner);
    MPI_Type_contiguous(5, inner, &outer);
    MPI_Type_free(&inner);
    for (int round = 0; round < 2; round++) {
        int count;
        MPI_Aint unused;
        MPI_Type_get_contents(outer, 1, 0, 1, &count, &unused, &inner);
        check_contents(inner, MPI_COMBINER_VECTOR, 3, 0, 1, (int[]){2, 3, 4});
    }
    MPI_Type_free(&outer);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    int counts[3], combiner;
    MPI_Type_get_envelope(MPI_DOUBLE_INT, &counts[0], &counts[1], &counts[2], &combiner);
    CHECK(combiner == MPI_COMBINER_NAMED && counts[0] + counts[1] + counts[2] == 0);
    plain_forms();
#if MPI_VERSION >= 4
    large_count_forms();
#endif
    a_freed_old_type_comes_back();
    return test_end();
}
