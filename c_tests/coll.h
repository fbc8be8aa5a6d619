/* What the tests of collectives share: a way to make one call in each of its forms, and
 * buffers whose every element says where it came from. */
#ifndef COLL_H
#define COLL_H

#include "check.h"

#define WORLD MPI_COMM_WORLD

enum { UNTOUCHED = -1, MAX_RANKS = 64 };
enum { BLOCKING, NONBLOCKING, PERSISTENT, BLOCKING_C, NONBLOCKING_C, PERSISTENT_C };

/* The form in which COLL and COLL_V make their calls. */
static int form;
static MPI_Request form_request;

static inline void finish(int code)
{
    CHECK_EQ(code, MPI_SUCCESS);
    if (form == PERSISTENT || form == PERSISTENT_C) {
        MPI_Start(&form_request);
        MPI_Wait(&form_request, MPI_STATUS_IGNORE);
        MPI_Request_free(&form_request);
    } else if (form == NONBLOCKING || form == NONBLOCKING_C) {
        MPI_Wait(&form_request, MPI_STATUS_IGNORE);
    }
}

#define SPREAD(...) __VA_ARGS__

/* COLL_V takes two argument lists in parentheses: for the plain forms, and for the _c forms. */
#if MPI_VERSION >= 4
enum { FORMS = 6 };
#define COLL_V(Name, Iname, plain, large)                                                          \
    finish(form == BLOCKING        ? Name(SPREAD plain)                                            \
           : form == NONBLOCKING   ? Iname(SPREAD plain, &form_request)                            \
           : form == PERSISTENT    ? Name##_init(SPREAD plain, MPI_INFO_NULL, &form_request)       \
           : form == BLOCKING_C    ? Name##_c(SPREAD large)                                        \
           : form == NONBLOCKING_C ? Iname##_c(SPREAD large, &form_request)                        \
                                   : Name##_init_c(SPREAD large, MPI_INFO_NULL, &form_request))
#else
enum { FORMS = 2 };
#define COLL_V(Name, Iname, plain, large)                                                          \
    finish(form == BLOCKING ? Name(SPREAD plain) : Iname(SPREAD plain, &form_request))
#endif
#define COLL(Name, Iname, ...) COLL_V(Name, Iname, (__VA_ARGS__), (__VA_ARGS__))

/* Element i of what one rank has for another. */
static inline int item(int from, int to, int i) { return from * 1000003 + to * 10007 + i; }

/* n untouched ints, and one more to catch an overrun. */
static inline int *ints(int n)
{
    int *all = (int *)malloc((size_t)(n + 1) * sizeof *all);
    for (int i = 0; i <= n; i++)
        all[i] = UNTOUCHED;
    return all;
}

static inline void fill(int *block, int n, int from, int to)
{
    for (int i = 0; i < n; i++)
        block[i] = item(from, to, i);
}

static inline int holds(const int *block, int n, int from, int to)
{
    for (int i = 0; i < n; i++)
        if (block[i] != item(from, to, i))
            return 0;
    return 1;
}

/* The counts and displacements of a v or w call, in both widths. */
struct blocks {
    int counts[MAX_RANKS], displs[MAX_RANKS], bytes[MAX_RANKS], total;
    MPI_Count counts_c[MAX_RANKS];
    MPI_Aint displs_c[MAX_RANKS], bytes_c[MAX_RANKS];
    MPI_Datatype types[MAX_RANKS];
};

/* Uneven, the same in both directions, and sometimes zero. */
static inline int uneven(int a, int b, int scale) { return (a + b + 1) % 4 * scale; }

/* Blocks of uneven(own, peer) ints, in reverse order with an int's gap after each. */
static inline struct blocks lay_out(int peers, int own, int scale)
{
    struct blocks b;
    CHECK(peers <= MAX_RANKS);
    b.total = 0;
    for (int p = peers - 1; p >= 0; p--) {
        b.counts_c[p] = b.counts[p] = uneven(own, p, scale);
        b.displs_c[p] = b.displs[p] = b.total;
        b.bytes_c[p] = b.bytes[p] = b.total * (int)sizeof(int);
        b.types[p] = MPI_INT;
        b.total += b.counts[p] + 1;
    }
    return b;
}

/* Whether each block came from its rank, and the gaps are untouched. */
static inline int holds_blocks(const int *all, const struct blocks *b, int peers, int to)
{
    for (int p = 0; p < peers; p++)
        if (!holds(all + b->displs[p], b->counts[p], p, to) ||
            all[b->displs[p] + b->counts[p]] != UNTOUCHED)
            return 0;
    return 1;
}

/* The map x -> scale * x + shift. Composing maps is associative, but not commutative. */
struct map {
    unsigned scale, shift;
};

static inline struct map map_of(int owner, int i)
{
    struct map m = {(unsigned)(2 * owner + 2 * i + 3), (unsigned)(7 * owner + i + 1)};
    return m;
}

static inline struct map compose(struct map first, struct map then)
{
    struct map m = {first.scale * then.scale, first.shift * then.scale + then.shift};
    return m;
}

static inline void compose_op(void *in, void *inout, int *len, MPI_Datatype *type)
{
    struct map *left = (struct map *)in, *right = (struct map *)inout;
    (void)type;
    for (int i = 0; i < *len; i++)
        right[i] = compose(left[i], right[i]);
}

static inline struct map *maps(int n)
{
    struct map *all = (struct map *)malloc((size_t)(n + 1) * sizeof *all);
    for (int i = 0; i < n; i++)
        all[i] = map_of(rank, i);
    return all;
}

/* Whether got[0..n) holds elements first..first+n, composed over ranks 0..ranks in order. */
static inline int holds_composed(const struct map *got, int first, int n, int ranks)
{
    for (int i = 0; i < n; i++) {
        struct map want = map_of(0, first + i);
        for (int r = 1; r < ranks; r++)
            want = compose(want, map_of(r, first + i));
        if (got[i].scale != want.scale || got[i].shift != want.shift)
            return 0;
    }
    return 1;
}

#endif
