/* Packing, in the native representation and in external32. */
#include "check.h"

#include <stddef.h>

static MPI_Datatype every_other(MPI_Datatype old)
{
    MPI_Datatype type;
    MPI_Type_vector(2, 1, 2, old, &type);
    MPI_Type_commit(&type);
    return type;
}

static void packed_messages(void)
{
    MPI_Datatype column = every_other(MPI_DOUBLE);
    double values[] = {1, 2, 3, 4, 5, 6}, got[6] = {0};
    char packed[100], received[100], letter = 'a';
    int position = 0, bound, previous = (rank + size - 1) % size;
    MPI_Pack(&letter, 1, MPI_CHAR, packed, sizeof packed, &position, MPI_COMM_WORLD);
    MPI_Pack(values, 2, column, packed, sizeof packed, &position, MPI_COMM_WORLD);
    MPI_Pack(NULL, 0, MPI_INT, packed, sizeof packed, &position, MPI_COMM_WORLD);
    MPI_Pack_size(2, column, MPI_COMM_WORLD, &bound);
    CHECK(position > 32 && position <= bound + 1);

    int length = position;
    MPI_Sendrecv(packed, length, MPI_PACKED, (rank + 1) % size, 0, received, sizeof received,
                 MPI_PACKED, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    position = letter = 0;
    MPI_Unpack(received, length, &position, &letter, 1, MPI_CHAR, MPI_COMM_WORLD);
    MPI_Unpack(received, length, &position, got, 2, column, MPI_COMM_WORLD);
    CHECK(letter == 'a' && position == length);
    CHECK(memcmp(got, (double[]){1, 0, 3, 4, 0, 6}, sizeof got) == 0);

#if MPI_VERSION >= 4
    MPI_Count at = 0, large;
    MPI_Pack_c(values + 1, 1, column, packed, sizeof packed, &at, MPI_COMM_WORLD);
    large = at;
    at = 0;
    MPI_Unpack_c(packed, large, &at, got, 2, MPI_DOUBLE, MPI_COMM_WORLD);
    CHECK(got[0] == 2 && got[1] == 4 && at == large);
    MPI_Pack_size_c(1 << 30, column, MPI_COMM_WORLD, &large);
    CHECK(large >= (MPI_Count)16 << 30);
#endif
    MPI_Type_free(&column);
}

/* Packs one element, compares its bytes, and unpacks it to `back`. */
static void check_external(const void *value, MPI_Datatype type, const char *expected, int length,
                           void *back)
{
    char packed[64];
    MPI_Aint bytes, position = 0;
    MPI_Pack_external_size("external32", 1, type, &bytes);
    CHECK_EQ(bytes, length);
    MPI_Pack_external("external32", value, 1, type, packed, sizeof packed, &position);
    CHECK_EQ(position, length);
    CHECK(memcmp(packed, expected, length) == 0);
    position = 0;
    MPI_Unpack_external("external32", packed, length, &position, back, 1, type);
    CHECK_EQ(position, length);
}

#define CHECK_EXTERNAL(c_type, type, number, bytes)                                                \
    do {                                                                                           \
        c_type value = number, back = 0;                                                           \
        check_external(&value, type, bytes, sizeof bytes - 1, &back);                              \
        CHECK(back == value);                                                                      \
    } while (0)

static void external32(void)
{
    CHECK_EXTERNAL(char, MPI_CHAR, 'x', "x");
    CHECK_EXTERNAL(int, MPI_INT, 0x01020304, "\1\2\3\4");
    CHECK_EXTERNAL(long, MPI_LONG, -2, "\xff\xff\xff\xfe");
    CHECK_EXTERNAL(long long, MPI_LONG_LONG, 0x0102, "\0\0\0\0\0\0\1\2");
    CHECK_EXTERNAL(double, MPI_DOUBLE, -2.5, "\xc0\4\0\0\0\0\0\0");

    MPI_Datatype column = every_other(MPI_SHORT);
    short values[] = {0x0102, 7, 0x0304}, back[3] = {0};
    check_external(values, column, "\1\2\3\4", 4, back);
    CHECK(back[0] == 0x0102 && back[1] == 0 && back[2] == 0x0304);
#if MPI_VERSION >= 4
    char packed[4];
    MPI_Count bytes, at = 0;
    MPI_Pack_external_size_c("external32", 1 << 30, column, &bytes);
    CHECK_EQ(bytes, (MPI_Count)4 << 30);
    MPI_Pack_external_c("external32", values, 1, column, packed, 4, &at);
    CHECK(at == 4 && memcmp(packed, "\1\2\3\4", 4) == 0);
    at = 0;
    MPI_Unpack_external_c("external32", packed, 4, &at, back, 2, MPI_SHORT);
    CHECK(at == 4 && back[1] == 0x0304);
#endif
    MPI_Type_free(&column);
}

/* The standard fixes these too, but other MPIs depart from it. */
static void external32_in_full(void)
{
    CHECK_EXTERNAL(wchar_t, MPI_WCHAR, 0xe920, "\xe9\x20");
    CHECK_EXTERNAL(unsigned long, MPI_UNSIGNED_LONG, 0xfffffffe, "\xff\xff\xff\xfe");
    CHECK_EXTERNAL(long double, MPI_LONG_DOUBLE, -(1 + 0x1p-63L),
                   "\xbf\xff\0\0\0\0\0\0\0\2\0\0\0\0\0\0");
    float parts[] = {1, -2}, parts_back[2];
    check_external(parts, MPI_C_FLOAT_COMPLEX, "\x3f\x80\0\0\xc0\0\0\0", 8, parts_back);
    CHECK(parts_back[0] == 1 && parts_back[1] == -2);
    struct {
        long value;
        int index;
    } pair = {-1, 2}, pair_back;
    check_external(&pair, MPI_LONG_INT, "\xff\xff\xff\xff\0\0\0\2", 8, &pair_back);
    CHECK(pair_back.value == -1 && pair_back.index == 2);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    packed_messages();
    external32();
    if (on_shimpi())
        external32_in_full();
    return test_end();
}
