/* Writes a table through parallel HDF5. Each rank owns two columns; cell (r, c) holds 100 r + c. */

#include <hdf5.h>
#include <mpi.h>

enum { ROWS = 3, COLUMNS_EACH = 2 };

int main(int argc, char **argv)
{
    int rank, size, cells[ROWS][COLUMNS_EACH];

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS_EACH; column++)
            cells[row][column] = 100 * row + COLUMNS_EACH * rank + column;

    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
    hid_t file = H5Fcreate("table.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access);

    hsize_t whole[] = {ROWS, COLUMNS_EACH * size}, part[] = {ROWS, COLUMNS_EACH};
    hsize_t corner[] = {0, COLUMNS_EACH * rank};
    hid_t in_file = H5Screate_simple(2, whole, NULL), in_memory = H5Screate_simple(2, part, NULL);
    hid_t table =
        H5Dcreate2(file, "table", H5T_NATIVE_INT, in_file, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    H5Sselect_hyperslab(in_file, H5S_SELECT_SET, corner, NULL, part, NULL);

    hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE);
    int failed = H5Dwrite(table, H5T_NATIVE_INT, in_memory, in_file, transfer, cells) < 0;

    H5Pclose(transfer);
    H5Dclose(table);
    H5Sclose(in_memory);
    H5Sclose(in_file);
    H5Pclose(access);
    failed |= H5Fclose(file) < 0;
    MPI_Finalize();
    return failed;
}
