! Counts the ranks through the Fortran bindings.
program which_mpi
  use mpi
  implicit none
  character(len=MPI_MAX_LIBRARY_VERSION_STRING) :: version
  integer :: rank, left, total, length, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Sendrecv(1, 1, MPI_INTEGER, rank, 0, left, 1, MPI_INTEGER, rank, 0, MPI_COMM_WORLD, &
                    MPI_STATUS_IGNORE, error)
  total = left
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Get_library_version(version, length, error)
  if (rank == 0) print '(i0, " ranks on ", a)', total, version(1:6)
  call MPI_Finalize(error)
end program
