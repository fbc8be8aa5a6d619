/* Each predefined operation, on each type it takes, gives exactly what C computes. */
#include "check.h"

#include <complex.h>
#include <stdint.h>

/* Enough for whole vectors and a remainder. */
enum { N = 83 };

static uint64_t random_bits(void)
{
    static uint64_t state = 88172645463325252u;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

static uint64_t often_zero(void)
{
    return random_bits() % 3 ? random_bits() : 0;
}

/* Uses every bit of a long double, and a range of exponents. */
static long double fraction(void)
{
    return (long double)(int64_t)random_bits() / (long double)(random_bits() >> random_bits() % 20);
}

/* `result` is an expression in `a` and `b`, which are drawn from `random`. */
#define CHECK_OP(T, type, op, random, result)                                                      \
    do {                                                                                           \
        T in[N], inout[N], expected[N];                                                            \
        for (int i = 0; i < N; i++) {                                                              \
            T a = in[i] = (T)(random), b = inout[i] = (T)(random);                                 \
            expected[i] = (T)(result);                                                             \
        }                                                                                          \
        MPI_Reduce_local(in, inout, N, type, op);                                                  \
        for (int i = 0; i < N; i++)                                                                \
            CHECK(inout[i] == expected[i] && #op " on " #type);                                    \
    } while (0)

#define CHECK_LOGICAL(T, type)                                                                     \
    CHECK_OP(T, type, MPI_LAND, often_zero(), a && b);                                             \
    CHECK_OP(T, type, MPI_LOR, often_zero(), a || b);                                              \
    CHECK_OP(T, type, MPI_LXOR, often_zero(), !a != !b)

#define CHECK_BITS(T, type)                                                                        \
    CHECK_OP(T, type, MPI_BAND, random_bits(), a & b);                                             \
    CHECK_OP(T, type, MPI_BOR, random_bits(), a | b);                                              \
    CHECK_OP(T, type, MPI_BXOR, random_bits(), a ^ b)

#define CHECK_FORTRAN_INTEGER(T, type)                                                             \
    CHECK_OP(T, type, MPI_MAX, random_bits(), a > b ? a : b);                                      \
    CHECK_OP(T, type, MPI_MIN, random_bits(), a < b ? a : b);                                      \
    CHECK_OP(T, type, MPI_SUM, random_bits(), (uint64_t)a + (uint64_t)b);                          \
    CHECK_OP(T, type, MPI_PROD, random_bits(), (uint64_t)a * (uint64_t)b);                         \
    CHECK_BITS(T, type)

#define CHECK_INTEGER(T, type)                                                                     \
    CHECK_FORTRAN_INTEGER(T, type);                                                                \
    CHECK_LOGICAL(T, type)

#define CHECK_FLOAT(T, type)                                                                       \
    CHECK_OP(T, type, MPI_MAX, fraction(), a > b ? a : b);                                         \
    CHECK_OP(T, type, MPI_MIN, fraction(), a < b ? a : b);                                         \
    CHECK_OP(T, type, MPI_SUM, fraction(), a + b);                                                 \
    CHECK_OP(T, type, MPI_PROD, fraction(), a * b)

/* Products are of small integers, since C may fuse a multiply and an add. */
#define CHECK_COMPLEX(T, type)                                                                     \
    CHECK_OP(T, type, MPI_SUM, fraction() + fraction() * I, a + b);                                \
    CHECK_OP(T, type, MPI_PROD, (int8_t)random_bits() + (int8_t)random_bits() * I, a * b)

/* Values repeat, so that the lower index must break ties. */
#define CHECK_LOCATION(V, Index, type, op, better)                                                 \
    do {                                                                                           \
        struct {                                                                                   \
            V value;                                                                               \
            Index index;                                                                           \
        } in[N], inout[N], old[N];                                                                 \
        for (int i = 0; i < 2 * N; i++) {                                                          \
            (i % 2 ? in : old)[i / 2].value = (V)((int)(random_bits() % 3) - 1);                   \
            (i % 2 ? in : old)[i / 2].index = (Index)(random_bits() % 100);                        \
        }                                                                                          \
        memcpy(inout, old, sizeof old);                                                            \
        MPI_Reduce_local(in, inout, N, type, op);                                                  \
        for (int i = 0; i < N; i++) {                                                              \
            int tie = in[i].value == old[i].value;                                                 \
            int wins = tie ? in[i].index < old[i].index : in[i].value better old[i].value;         \
            CHECK_EQ(inout[i].value, (wins ? in : old)[i].value);                                  \
            CHECK_EQ(inout[i].index, (wins ? in : old)[i].index);                                  \
        }                                                                                          \
    } while (0)

#define CHECK_PAIR(V, Index, type)                                                                 \
    CHECK_LOCATION(V, Index, type, MPI_MINLOC, <);                                                 \
    CHECK_LOCATION(V, Index, type, MPI_MAXLOC, >)

static void integers(void)
{
    CHECK_INTEGER(signed char, MPI_SIGNED_CHAR);
    CHECK_INTEGER(unsigned char, MPI_UNSIGNED_CHAR);
    CHECK_INTEGER(short, MPI_SHORT);
    CHECK_INTEGER(unsigned short, MPI_UNSIGNED_SHORT);
    CHECK_INTEGER(int, MPI_INT);
    CHECK_INTEGER(unsigned, MPI_UNSIGNED);
    CHECK_INTEGER(long, MPI_LONG);
    CHECK_INTEGER(unsigned long, MPI_UNSIGNED_LONG);
    CHECK_INTEGER(long long, MPI_LONG_LONG);
    CHECK_INTEGER(unsigned long long, MPI_UNSIGNED_LONG_LONG);
    CHECK_INTEGER(int8_t, MPI_INT8_T);
    CHECK_INTEGER(uint8_t, MPI_UINT8_T);
    CHECK_INTEGER(int16_t, MPI_INT16_T);
    CHECK_INTEGER(uint16_t, MPI_UINT16_T);
    CHECK_INTEGER(int32_t, MPI_INT32_T);
    CHECK_INTEGER(uint32_t, MPI_UINT32_T);
    CHECK_INTEGER(int64_t, MPI_INT64_T);
    CHECK_INTEGER(uint64_t, MPI_UINT64_T);
    CHECK_FORTRAN_INTEGER(MPI_Aint, MPI_AINT);
    CHECK_FORTRAN_INTEGER(MPI_Offset, MPI_OFFSET);
    CHECK_FORTRAN_INTEGER(MPI_Count, MPI_COUNT);
    CHECK_FORTRAN_INTEGER(int, MPI_INTEGER);
    CHECK_LOGICAL(_Bool, MPI_C_BOOL);
    CHECK_BITS(unsigned char, MPI_BYTE);
}

static void floats(void)
{
    CHECK_FLOAT(float, MPI_FLOAT);
    CHECK_FLOAT(double, MPI_DOUBLE);
    CHECK_FLOAT(long double, MPI_LONG_DOUBLE);
    CHECK_FLOAT(float, MPI_REAL);
    CHECK_FLOAT(double, MPI_DOUBLE_PRECISION);
    CHECK_COMPLEX(float complex, MPI_C_FLOAT_COMPLEX);
    CHECK_COMPLEX(double complex, MPI_C_DOUBLE_COMPLEX);
    CHECK_COMPLEX(long double complex, MPI_C_LONG_DOUBLE_COMPLEX);
    CHECK_COMPLEX(double complex, MPI_DOUBLE_COMPLEX);
    CHECK_OP(long double complex, MPI_C_LONG_DOUBLE_COMPLEX, MPI_PROD, fraction() + fraction() * I,
             a * b);
}

static void pairs(void)
{
    CHECK_PAIR(short, int, MPI_SHORT_INT);
    CHECK_PAIR(int, int, MPI_2INT);
    CHECK_PAIR(long, int, MPI_LONG_INT);
    CHECK_PAIR(float, int, MPI_FLOAT_INT);
    CHECK_PAIR(double, int, MPI_DOUBLE_INT);
    CHECK_PAIR(long double, int, MPI_LONG_DOUBLE_INT);
    CHECK_PAIR(float, float, MPI_2REAL);
    CHECK_PAIR(double, double, MPI_2DOUBLE_PRECISION);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    integers();
    floats();
    pairs();
    return test_end();
}
