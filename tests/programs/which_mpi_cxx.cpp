// A C++ program that uses only the C API, and drags in the C++ bindings where an MPI has them.
#include "which_mpi.c"
