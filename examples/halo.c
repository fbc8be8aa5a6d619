/* Lesson 6. Heat spreads through a plate that is cut into tiles, one for each rank.
 *
 * A cell's next value depends on its four neighbours, so each tile keeps a halo: a copy of the
 * cells just beyond its edges, renewed before every step. The answer is the same on any number
 * of ranks.
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { N = 24, STEPS = 100 };

/* This rank's cells are [1..rows][1..columns]. Around them is the halo. */
static double tile[N + 2][N + 2], updated[N + 2][N + 2];

static int share(int part, int parts) { return (part + 1) * N / parts - part * N / parts; }

/* Sends one edge to a neighbour, while the opposite halo is filled by the opposite neighbour. */
static void shift(double *edge, int to, double *halo, int from, MPI_Datatype type, MPI_Comm grid)
{
    MPI_Sendrecv(edge, 1, type, to, 0, halo, 1, type, from, 0, grid, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, size, shape[2] = {0, 0}, periodic[2] = {0, 0}, place[2];
    MPI_Comm grid;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, 2, shape);
    if (shape[0] > N) {
        fprintf(stderr, "The plate is too small for %d rows of tiles\n", shape[0]);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Cart_create(MPI_COMM_WORLD, 2, shape, periodic, 1, &grid);
    MPI_Comm_rank(grid, &rank);
    MPI_Cart_coords(grid, rank, 2, place);
    int rows = share(place[0], shape[0]), columns = share(place[1], shape[1]);

    /* Beyond the plate the neighbour is MPI_PROC_NULL, and transfers with it do nothing. */
    int up, down, left, right;
    MPI_Cart_shift(grid, 0, 1, &up, &down);
    MPI_Cart_shift(grid, 1, 1, &left, &right);

    /* A column is not contiguous in memory. A datatype lets MPI pick out its cells. */
    MPI_Datatype row, column;
    MPI_Type_contiguous(columns, MPI_DOUBLE, &row);
    MPI_Type_vector(rows, 1, N + 2, MPI_DOUBLE, &column);
    MPI_Type_commit(&row);
    MPI_Type_commit(&column);

    /* The top edge is held at 100 degrees, and the others at 0. */
    if (up == MPI_PROC_NULL)
        for (int j = 1; j <= columns; j++)
            tile[0][j] = 100;

    for (int step = 0; step < STEPS; step++) {
        shift(&tile[1][1], up, &tile[rows + 1][1], down, row, grid);
        shift(&tile[rows][1], down, &tile[0][1], up, row, grid);
        shift(&tile[1][1], left, &tile[1][columns + 1], right, column, grid);
        shift(&tile[1][columns], right, &tile[1][0], left, column, grid);

        for (int i = 1; i <= rows; i++)
            for (int j = 1; j <= columns; j++)
                updated[i][j] = (tile[i - 1][j] + tile[i + 1][j] + tile[i][j - 1] + tile[i][j + 1]) / 4;
        for (int i = 1; i <= rows; i++)
            memcpy(&tile[i][1], &updated[i][1], columns * sizeof(double));
    }

    double mine = 0, total;
    for (int i = 1; i <= rows; i++)
        for (int j = 1; j <= columns; j++)
            mine += tile[i][j];
    MPI_Reduce(&mine, &total, 1, MPI_DOUBLE, MPI_SUM, 0, grid);
    if (rank == 0)
        printf("After %d steps the mean temperature is %.6f\n", STEPS, total / (N * N));

    MPI_Type_free(&row);
    MPI_Type_free(&column);
    MPI_Comm_free(&grid);
    MPI_Finalize();
    return 0;
}
