/* Sizes, extents, names, addresses, and the lookup of types by size, precision or pair. */
#include "check.h"

#include <stddef.h>
#include <stdint.h>

static void check_layout(MPI_Datatype type, size_t data, size_t extent, size_t true_extent)
{
    int bytes;
    MPI_Aint lb, span;
    MPI_Type_size(type, &bytes);
    CHECK_EQ(bytes, data);
    MPI_Type_get_extent(type, &lb, &span);
    CHECK(lb == 0 && span == (MPI_Aint)extent);
    MPI_Type_get_true_extent(type, &lb, &span);
    CHECK(lb == 0 && span == (MPI_Aint)true_extent);
}

#define CHECK_SCALAR(type, c_type) check_layout(type, sizeof(c_type), sizeof(c_type), sizeof(c_type))

#define CHECK_PAIR(type, c_type)                                                                   \
    do {                                                                                           \
        struct pair {                                                                              \
            c_type value;                                                                          \
            int index;                                                                             \
        };                                                                                         \
        check_layout(type, sizeof(c_type) + sizeof(int), sizeof(struct pair),                      \
                     offsetof(struct pair, index) + sizeof(int));                                  \
    } while (0)

static void predefined(void)
{
    CHECK_SCALAR(MPI_WCHAR, wchar_t);
    CHECK_SCALAR(MPI_LONG, long);
    CHECK_SCALAR(MPI_UINT16_T, uint16_t);
    CHECK_SCALAR(MPI_AINT, MPI_Aint);
    CHECK_SCALAR(MPI_OFFSET, MPI_Offset);
    CHECK_SCALAR(MPI_C_BOOL, _Bool);
    CHECK_SCALAR(MPI_LONG_DOUBLE, long double);
    CHECK_SCALAR(MPI_C_LONG_DOUBLE_COMPLEX, long double _Complex);
    CHECK_PAIR(MPI_SHORT_INT, short);
    CHECK_PAIR(MPI_2INT, int);
    CHECK_PAIR(MPI_LONG_INT, long);
    CHECK_PAIR(MPI_FLOAT_INT, float);
    CHECK_PAIR(MPI_DOUBLE_INT, double);
    CHECK_PAIR(MPI_LONG_DOUBLE_INT, long double);
}

static void a_struct_is_padded_as_in_c(void)
{
    struct {
        double x;
        char tag;
    } item = {0};
    MPI_Aint base, places[2] = {0};
    MPI_Get_address(&item, &base);
    MPI_Get_address(&item.tag, &places[1]);
    CHECK_EQ(MPI_Aint_add(base, sizeof(double)), places[1]);
    places[1] = MPI_Aint_diff(places[1], base);
    MPI_Datatype type;
    MPI_Type_create_struct(2, (int[]){1, 1}, places, (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR}, &type);
    check_layout(type, 9, sizeof item, 9);
    MPI_Type_free(&type);
}

static void beyond_an_int(void)
{
    const MPI_Count gib = 1 << 30;
    MPI_Datatype big, moved;
    MPI_Type_contiguous(1 << 30, MPI_DOUBLE, &big);
    MPI_Type_create_resized(big, -8, 16 * gib, &moved);
    int small;
    MPI_Type_size(moved, &small);
    CHECK_EQ(small, MPI_UNDEFINED);

    MPI_Count bytes, lb, extent;
    MPI_Type_size_x(moved, &bytes);
    CHECK_EQ(bytes, 8 * gib);
    MPI_Type_get_extent_x(moved, &lb, &extent);
    CHECK(lb == -8 && extent == 16 * gib);
    MPI_Type_get_true_extent_x(moved, &lb, &extent);
    CHECK(lb == 0 && extent == 8 * gib);
#if MPI_VERSION >= 4
    MPI_Type_size_c(big, &bytes);
    CHECK_EQ(bytes, 8 * gib);
    MPI_Type_get_extent_c(moved, &lb, &extent);
    CHECK(lb == -8 && extent == 16 * gib);
    MPI_Type_get_true_extent_c(moved, &lb, &extent);
    CHECK(lb == 0 && extent == 8 * gib);
#endif
    MPI_Type_free(&big);
    MPI_Type_free(&moved);
}

static void check_name(MPI_Datatype type, const char *expected)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Type_get_name(type, name, &length);
    CHECK(strcmp(name, expected) == 0);
    CHECK_EQ(length, strlen(expected));
}

static void names(void)
{
    MPI_Datatype type;
    check_name(MPI_DOUBLE_INT, "MPI_DOUBLE_INT");
    MPI_Type_contiguous(2, MPI_INT, &type);
    check_name(type, "");
    MPI_Type_set_name(type, "two ints");
    check_name(type, "two ints");
    if (on_shimpi()) {
        char name[2 * MPI_MAX_OBJECT_NAME] = {0};
        memset(name, 'x', sizeof name - 1);
        MPI_Type_set_name(type, name);
        name[MPI_MAX_OBJECT_NAME - 1] = '\0';
        check_name(type, name);
    }
    MPI_Type_free(&type);
}

static void lookups(void)
{
    MPI_Datatype type, again;
    MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 2, &type);
    CHECK_SCALAR(type, int16_t);
    MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &type);
    CHECK_SCALAR(type, double _Complex);
    MPI_Type_match_size(MPI_TYPECLASS_REAL, 4, &type);
    CHECK_SCALAR(type, float);

    MPI_Type_create_f90_integer(9, &type);
    CHECK_SCALAR(type, int32_t);
    MPI_Type_create_f90_complex(6, MPI_UNDEFINED, &type);
    CHECK_SCALAR(type, float _Complex);
    MPI_Type_create_f90_real(6, 100, &type);
    MPI_Type_create_f90_real(6, 100, &again);
    CHECK(type == again);
    double one = 1, sum;
    MPI_Allreduce(&one, &sum, 1, type, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(sum, size);

#if MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1)
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type);
    CHECK(type == MPI_DOUBLE_INT);
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_FLOAT, &type);
    CHECK(type == MPI_DATATYPE_NULL);
#endif
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    predefined();
    a_struct_is_padded_as_in_c();
    beyond_an_int();
    names();
    lookups();
    return test_end();
}
