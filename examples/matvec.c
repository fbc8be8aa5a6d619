/* Lesson 5. A matrix times a vector: scatter the rows, share the vector, gather the product.
 *
 * The rows rarely divide evenly, so the "v" collectives take a count for each rank.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 10 };

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    /* Ones on and below the diagonal give the running totals of the vector. */
    double matrix[N][N], vector[N], product[N];
    if (rank == 0)
        for (int i = 0; i < N; i++) {
            vector[i] = i + 1;
            for (int j = 0; j < N; j++)
                matrix[i][j] = j <= i;
        }

    int *rows = malloc(size * sizeof *rows), *first_row = malloc(size * sizeof *first_row);
    for (int r = 0; r < size; r++) {
        first_row[r] = r * N / size;
        rows[r] = (r + 1) * N / size - first_row[r];
    }

    /* With a datatype for one row, the same counts serve the matrix and the product. */
    MPI_Datatype row;
    MPI_Type_contiguous(N, MPI_DOUBLE, &row);
    MPI_Type_commit(&row);

    double my_rows[N][N], my_product[N];
    MPI_Scatterv(matrix, rows, first_row, row, my_rows, rows[rank], row, 0, MPI_COMM_WORLD);
    MPI_Bcast(vector, N, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    for (int i = 0; i < rows[rank]; i++) {
        my_product[i] = 0;
        for (int j = 0; j < N; j++)
            my_product[i] += my_rows[i][j] * vector[j];
    }
    MPI_Gatherv(my_product, rows[rank], MPI_DOUBLE, product, rows, first_row, MPI_DOUBLE, 0,
                MPI_COMM_WORLD);

    if (rank == 0) {
        printf("The product is");
        for (int i = 0; i < N; i++)
            printf(" %g", product[i]);
        printf("\n");
    }

    MPI_Type_free(&row);
    free(rows);
    free(first_row);
    MPI_Finalize();
    return 0;
}
