/* Cartesian topologies, on a grid whose rows wrap round and whose columns do not. */
#include "check.h"

static int dims[2], row, column;
static const int periods[2] = {0, 1};

static void balanced_dimensions(void)
{
    int three[3] = {0, 0, 0}, fixed[3] = {0, 3, 0}, impossible[2] = {4, 0};
    MPI_Dims_create(60, 3, three);
    CHECK(three[0] == 5 && three[1] == 4 && three[2] == 3);
    MPI_Dims_create(6, 3, fixed);
    CHECK(fixed[0] == 2 && fixed[1] == 3 && fixed[2] == 1);
    CHECK_CLASS(MPI_Dims_create(6, 2, impossible), MPI_ERR_DIMS);
}

static void queries(MPI_Comm grid)
{
    int kind, ndims, found_dims[2], found_periods[2], coords[2], found;
    MPI_Topo_test(grid, &kind);
    CHECK_EQ(kind, MPI_CART);
    MPI_Cartdim_get(grid, &ndims);
    CHECK_EQ(ndims, 2);
    MPI_Cart_get(grid, 2, found_dims, found_periods, coords);
    CHECK(found_dims[0] == dims[0] && found_dims[1] == dims[1]);
    CHECK(!found_periods[0] && found_periods[1]);
    CHECK(coords[0] == row && coords[1] == column);
    for (int other = 0; other < size; other++) {
        MPI_Cart_coords(grid, other, 2, coords);
        CHECK_EQ(coords[0] * dims[1] + coords[1], other);
        coords[1] -= 3 * dims[1];
        MPI_Cart_rank(grid, coords, &found);
        CHECK_EQ(found, other);
    }
    coords[0] = dims[0];
    let_errors_return(grid);
    CHECK_CLASS(MPI_Cart_rank(grid, coords, &found), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Cart_coords(grid, -9, 2, coords), MPI_ERR_RANK);
}

static void shifts(MPI_Comm grid)
{
    int source, dest, received;
    MPI_Cart_shift(grid, 0, 1, &source, &dest);
    CHECK_EQ(source, row == 0 ? MPI_PROC_NULL : rank - dims[1]);
    CHECK_EQ(dest, row == dims[0] - 1 ? MPI_PROC_NULL : rank + dims[1]);
    MPI_Cart_shift(grid, 1, -1, &source, &dest);
    MPI_Sendrecv(&rank, 1, MPI_INT, dest, 0, &received, 1, MPI_INT, source, 0, grid,
                 MPI_STATUS_IGNORE);
    CHECK_EQ(received, row * dims[1] + (column + 1) % dims[1]);
}

static void subgrids(MPI_Comm grid)
{
    MPI_Comm part;
    int keep_rows[2] = {1, 0}, keep_none[2] = {0, 0}, length, period, coord, sum, ndims;
    MPI_Cart_sub(grid, keep_rows, &part);
    MPI_Cart_get(part, 1, &length, &period, &coord);
    CHECK(length == dims[0] && !period && coord == row);
    MPI_Allreduce(&column, &sum, 1, MPI_INT, MPI_SUM, part);
    CHECK_EQ(sum, column * dims[0]);
    MPI_Comm_free(&part);
    MPI_Cart_sub(grid, keep_none, &part);
    CHECK(rank != 0 || part != MPI_COMM_NULL);
    if (part != MPI_COMM_NULL) {
        MPI_Comm_size(part, &length);
        MPI_Cartdim_get(part, &ndims);
        CHECK(length == 1 && ndims == 0);
        MPI_Comm_free(&part);
    }
}

static void smaller_than_the_communicator(void)
{
    MPI_Comm line;
    int length = (size + 1) / 2, mapped, too_many = size + 1;
    MPI_Cart_map(MPI_COMM_WORLD, 1, &length, periods, &mapped);
    CHECK_EQ(mapped, rank < length ? rank : MPI_UNDEFINED);
    MPI_Cart_create(MPI_COMM_WORLD, 1, &length, periods, 0, &line);
    CHECK_EQ(line != MPI_COMM_NULL, rank < length);
    if (line != MPI_COMM_NULL)
        MPI_Comm_free(&line);
    CHECK_CLASS(MPI_Cart_create(MPI_COMM_WORLD, 1, &too_many, periods, 0, &line), MPI_ERR_ARG);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    MPI_Comm grid, copy;
    int kind;
    balanced_dimensions();
    MPI_Topo_test(MPI_COMM_WORLD, &kind);
    CHECK_EQ(kind, MPI_UNDEFINED);
    CHECK_CLASS(MPI_Cartdim_get(MPI_COMM_WORLD, &kind), MPI_ERR_TOPOLOGY);

    MPI_Dims_create(size, 2, dims);
    row = rank / dims[1], column = rank % dims[1];
    MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periods, 0, &grid);
    MPI_Comm_dup(grid, &copy);
    queries(grid);
    MPI_Comm_free(&grid);
    shifts(copy);
    subgrids(copy);
    MPI_Comm_free(&copy);
    smaller_than_the_communicator();
    return test_end();
}
