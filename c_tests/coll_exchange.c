/* Allgather and Alltoall, with their v and w forms. */
#include "coll.h"

static void allgather(int n, int in_place)
{
    int *own = ints(n), *all = ints(n * size);
    fill(in_place ? all + rank * n : own, n, rank, 0);
    if (in_place)
        COLL(MPI_Allgather, MPI_Iallgather, MPI_IN_PLACE, -7, MPI_DATATYPE_NULL, all, n, MPI_INT,
             WORLD);
    else
        COLL(MPI_Allgather, MPI_Iallgather, own, n, MPI_INT, all, n, MPI_INT, WORLD);
    for (int p = 0; p < size; p++)
        CHECK(holds(all + p * n, n, p, 0));
    CHECK_EQ(all[n * size], UNTOUCHED);
    free(own);
    free(all);
}

static void allgatherv(int scale, int in_place)
{
    struct blocks b = lay_out(size, 0, scale);
    int n = b.counts[rank], *own = ints(n), *all = ints(b.total);
    fill(in_place ? all + b.displs[rank] : own, n, rank, 0);
    void *send = in_place ? MPI_IN_PLACE : own;
    COLL_V(MPI_Allgatherv, MPI_Iallgatherv,
           (send, n, MPI_INT, all, b.counts, b.displs, MPI_INT, WORLD),
           (send, n, MPI_INT, all, b.counts_c, b.displs_c, MPI_INT, WORLD));
    CHECK(holds_blocks(all, &b, size, 0));
    free(own);
    free(all);
}

static void alltoall(int n, int in_place)
{
    int *out = ints(n * size), *in = ints(n * size);
    for (int p = 0; p < size; p++)
        fill((in_place ? in : out) + p * n, n, rank, p);
    if (in_place)
        COLL(MPI_Alltoall, MPI_Ialltoall, MPI_IN_PLACE, -7, MPI_DATATYPE_NULL, in, n, MPI_INT,
             WORLD);
    else
        COLL(MPI_Alltoall, MPI_Ialltoall, out, n, MPI_INT, in, n, MPI_INT, WORLD);
    for (int p = 0; p < size; p++)
        CHECK(holds(in + p * n, n, p, rank));
    CHECK_EQ(in[n * size], UNTOUCHED);
    free(out);
    free(in);
}

static void alltoallv(int scale, int in_place)
{
    struct blocks b = lay_out(size, rank, scale);
    int *out = ints(b.total), *in = ints(b.total);
    for (int p = 0; p < size; p++)
        fill((in_place ? in : out) + b.displs[p], b.counts[p], rank, p);
    if (in_place)
        COLL_V(MPI_Alltoallv, MPI_Ialltoallv,
               (MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, in, b.counts, b.displs, MPI_INT, WORLD),
               (MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, in, b.counts_c, b.displs_c, MPI_INT,
                WORLD));
    else
        COLL_V(MPI_Alltoallv, MPI_Ialltoallv,
               (out, b.counts, b.displs, MPI_INT, in, b.counts, b.displs, MPI_INT, WORLD),
               (out, b.counts_c, b.displs_c, MPI_INT, in, b.counts_c, b.displs_c, MPI_INT, WORLD));
    CHECK(holds_blocks(in, &b, size, rank));
    free(out);
    free(in);
}

/* Blocks from odd ranks are received as one element of a type of their own. */
static void alltoallw(int scale, int in_place)
{
    struct blocks s = lay_out(size, rank, scale), r = s;
    int *out = ints(s.total), *in = ints(s.total);
    for (int p = 0; p < size; p++)
        fill((in_place ? in : out) + s.displs[p], s.counts[p], rank, p);
    for (int p = 1; p < size; p += 2) {
        MPI_Type_contiguous(s.counts[p], MPI_INT, &r.types[p]);
        MPI_Type_commit(&r.types[p]);
        r.counts_c[p] = r.counts[p] = 1;
    }
    if (in_place)
        COLL_V(MPI_Alltoallw, MPI_Ialltoallw,
               (MPI_IN_PLACE, NULL, NULL, NULL, in, r.counts, r.bytes, r.types, WORLD),
               (MPI_IN_PLACE, NULL, NULL, NULL, in, r.counts_c, r.bytes_c, r.types, WORLD));
    else
        COLL_V(MPI_Alltoallw, MPI_Ialltoallw,
               (out, s.counts, s.bytes, s.types, in, r.counts, r.bytes, r.types, WORLD),
               (out, s.counts_c, s.bytes_c, s.types, in, r.counts_c, r.bytes_c, r.types, WORLD));
    CHECK(holds_blocks(in, &s, size, rank));
    for (int p = 1; p < size; p += 2)
        MPI_Type_free(&r.types[p]);
    free(out);
    free(in);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    const int counts[] = {0, 1, 300, 5001};
    for (form = 0; form < FORMS; form++) {
        for (int i = 0; i < LENGTH(counts); i++) {
            int n = counts[i], in_place = (form / 3 + i) % 2;
            allgather(n, in_place);
            allgatherv(n, in_place);
            alltoall(n, in_place);
            alltoallv(n, in_place);
            alltoallw(n, in_place);
        }
    }
    form = BLOCKING;
    for (int in_place = 0; in_place <= 1; in_place++) {
        allgather(300007 / size, in_place);
        alltoall(300007 / size, in_place);
    }
    return test_end();
}
