/* Every constructor, and its large-count form, picks the right ints out of an array. */
#include "check.h"

enum { SPAN = 256, ORIGIN = 64, I = sizeof(int) };

/* Frees `type`, after sending one element of it round a ring: out through it, and back in. */
static void check_type(MPI_Datatype type, int lower, int extent, int count, const int *picks)
{
    int bytes;
    MPI_Aint lb, actual_extent;
    MPI_Type_size(type, &bytes);
    MPI_Type_get_extent(type, &lb, &actual_extent);
    CHECK_EQ(bytes, count * I);
    CHECK_EQ(lb, lower * I);
    CHECK_EQ(actual_extent, extent * I);

    int source[SPAN], packed[SPAN], target[SPAN] = {0}, expected[SPAN] = {0};
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int i = 0; i < SPAN; i++)
        source[i] = 1000 * (rank + 1) + i - ORIGIN;
    MPI_Type_commit(&type);
    MPI_Sendrecv(source + ORIGIN, 1, type, next, 0, packed, count, MPI_INT, previous, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(packed, count, MPI_INT, previous, 1, target + ORIGIN, 1, type, next, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++) {
        CHECK_EQ(packed[i], 1000 * (previous + 1) + picks[i]);
        expected[ORIGIN + picks[i]] = source[ORIGIN + picks[i]];
    }
    CHECK(memcmp(target, expected, sizeof target) == 0);
    MPI_Type_free(&type);
    CHECK(type == MPI_DATATYPE_NULL);
}

/* Makes `type` by `call`, then checks its lower bound, its extent and the ints that it picks. */
#define EXPECT(call, lower, extent, ...)                                                           \
    do {                                                                                           \
        MPI_Datatype type;                                                                         \
        const int picks[] = {__VA_ARGS__};                                                         \
        call;                                                                                      \
        check_type(type, lower, extent, LENGTH(picks), picks);                                     \
    } while (0)

static const int distributions[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
static const int blocks[] = {MPI_DISTRIBUTE_DFLT_DARG, 2}, grid[] = {2, 2};
static const MPI_Datatype fields[] = {MPI_INT, MPI_INT, MPI_2INT};

static void plain_forms(void)
{
    const int lengths[] = {2, 0, 1}, places[] = {5, 9, -2};
    const MPI_Aint bytes[] = {5 * I, 9 * I, -2 * I};
    const int sizes[] = {4, 7}, subsizes[] = {2, 2}, starts[] = {1, 3};

    EXPECT(MPI_Type_dup(MPI_INT, &type), 0, 1, 0);
    EXPECT(MPI_Type_contiguous(3, MPI_INT, &type), 0, 3, 0, 1, 2);
    EXPECT(MPI_Type_vector(2, 2, 5, MPI_INT, &type), 0, 7, 0, 1, 5, 6);
    EXPECT(MPI_Type_vector(3, 1, -2, MPI_INT, &type), -4, 5, 0, -2, -4);
    EXPECT(MPI_Type_create_hvector(2, 2, 5 * I, MPI_INT, &type), 0, 7, 0, 1, 5, 6);
    EXPECT(MPI_Type_indexed(3, lengths, places, MPI_INT, &type), -2, 9, 5, 6, -2);
    EXPECT(MPI_Type_create_hindexed(3, lengths, bytes, MPI_INT, &type), -2, 9, 5, 6, -2);
    EXPECT(MPI_Type_create_indexed_block(3, 1, places, MPI_INT, &type), -2, 12, 5, 9, -2);
    EXPECT(MPI_Type_create_hindexed_block(3, 1, bytes, MPI_INT, &type), -2, 12, 5, 9, -2);
    EXPECT(MPI_Type_create_struct(3, lengths, bytes, fields, &type), -2, 9, 5, 6, -2, -1);
    EXPECT(MPI_Type_create_resized(MPI_INT, -I, 3 * I, &type), -1, 3, 0);
    EXPECT(MPI_Type_create_subarray(2, sizes, subsizes, starts, MPI_ORDER_C, MPI_INT, &type), 0, 28,
           10, 11, 17, 18);
    EXPECT(MPI_Type_create_subarray(2, sizes, subsizes, starts, MPI_ORDER_FORTRAN, MPI_INT, &type),
           0, 28, 13, 14, 17, 18);
    EXPECT(MPI_Type_create_darray(4, 1, 2, sizes, distributions, blocks, grid, MPI_ORDER_C, MPI_INT,
                                  &type),
           0, 28, 2, 3, 6, 9, 10, 13);
    EXPECT(MPI_Type_create_darray(4, 3, 2, sizes, distributions, blocks, grid, MPI_ORDER_FORTRAN,
                                  MPI_INT, &type),
           0, 28, 10, 11, 14, 15, 26, 27);
}

#if MPI_VERSION >= 4
static void large_count_forms(void)
{
    const MPI_Count lengths[] = {2, 0, 1}, places[] = {5, 9, -2}, bytes[] = {5 * I, 9 * I, -2 * I};
    const MPI_Count sizes[] = {4, 7}, subsizes[] = {2, 2}, starts[] = {1, 3};

    EXPECT(MPI_Type_contiguous_c(3, MPI_INT, &type), 0, 3, 0, 1, 2);
    EXPECT(MPI_Type_vector_c(2, 2, 5, MPI_INT, &type), 0, 7, 0, 1, 5, 6);
    EXPECT(MPI_Type_create_hvector_c(2, 2, 5 * I, MPI_INT, &type), 0, 7, 0, 1, 5, 6);
    EXPECT(MPI_Type_indexed_c(3, lengths, places, MPI_INT, &type), -2, 9, 5, 6, -2);
    EXPECT(MPI_Type_create_hindexed_c(3, lengths, bytes, MPI_INT, &type), -2, 9, 5, 6, -2);
    EXPECT(MPI_Type_create_indexed_block_c(3, 1, places, MPI_INT, &type), -2, 12, 5, 9, -2);
    EXPECT(MPI_Type_create_hindexed_block_c(3, 1, bytes, MPI_INT, &type), -2, 12, 5, 9, -2);
    EXPECT(MPI_Type_create_struct_c(3, lengths, bytes, fields, &type), -2, 9, 5, 6, -2, -1);
    EXPECT(MPI_Type_create_resized_c(MPI_INT, -I, 3 * I, &type), -1, 3, 0);
    EXPECT(MPI_Type_create_subarray_c(2, sizes, subsizes, starts, MPI_ORDER_C, MPI_INT, &type), 0,
           28, 10, 11, 17, 18);
    EXPECT(MPI_Type_create_darray_c(4, 1, 2, sizes, distributions, blocks, grid, MPI_ORDER_C,
                                    MPI_INT, &type),
           0, 28, 2, 3, 6, 9, 10, 13);
}
#endif

/* A type outlives the one it was built from, and a resized column makes a transpose. */
static void nested(void)
{
    MPI_Datatype column, narrow, transpose;
    MPI_Type_vector(2, 1, 3, MPI_INT, &column);
    MPI_Type_create_resized(column, 0, I, &narrow);
    MPI_Type_free(&column);
    MPI_Type_contiguous(3, narrow, &transpose);
    MPI_Type_free(&narrow);
    check_type(transpose, 0, 3, 6, (int[]){0, 3, 1, 4, 2, 5});
}

static void empty(void)
{
    MPI_Datatype type;
    MPI_Type_contiguous(0, MPI_INT, &type);
    check_type(type, 0, 0, 0, NULL);
    MPI_Type_indexed(0, NULL, NULL, MPI_INT, &type);
    check_type(type, 0, 0, 0, NULL);
}

/* The extent has room for all of the last copy of the old type, its padding included. */
static void misaligned_parts_keep_their_padding(void)
{
    MPI_Datatype inner, outer;
    MPI_Aint lower, inner_extent, outer_extent;
    MPI_Type_create_hvector(2, 1, sizeof(int) + 1, MPI_INT, &inner);
    MPI_Type_get_extent(inner, &lower, &inner_extent);
    MPI_Type_create_hvector(2, 1, inner_extent + 1, inner, &outer);
    MPI_Type_get_extent(outer, &lower, &outer_extent);
    CHECK(outer_extent >= 2 * inner_extent + 1);
    MPI_Type_free(&inner);
    MPI_Type_free(&outer);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    plain_forms();
#if MPI_VERSION >= 4
    large_count_forms();
#endif
    nested();
    empty();
    misaligned_parts_keep_their_padding();
    return test_end();
}
