! A data representation whose callbacks are written in Fortran.
! Suite: not on peers, which do not implement them
#include "check.h"

module negation
  use checks
  use, intrinsic :: iso_c_binding, only: c_ptr, c_f_pointer
  implicit none

contains

  subroutine negate(memory, datatype, count, file, position, extra, code)
    HANDLE(MPI_Datatype) :: datatype
    integer :: count, code
    integer(MPI_OFFSET_KIND) :: position
    integer(aint) :: extra
#ifdef BINDING_F08
    type(c_ptr), value :: memory, file
    integer, pointer :: from(:), to(:)
    call c_f_pointer(memory, from, [position + count])
    call c_f_pointer(file, to, [count])
    to = int(extra) - from(position + 1:)
#else
    integer :: memory(position + count), file(count)
    file = int(extra) - memory(position + 1:)
#endif
    CHECK(datatype == MPI_INTEGER)
    code = MPI_SUCCESS
  end subroutine

  subroutine extent_of(datatype, extent, extra, code)
    HANDLE(MPI_Datatype) :: datatype
    integer(aint) :: extent, extra
    integer :: code
    extent = merge(4, 1, datatype == MPI_INTEGER)
    code = MPI_SUCCESS
  end subroutine
end module

program datareps
  use negation
  implicit none
  integer(MPI_OFFSET_KIND) :: start = 0
  integer :: values(2)
  HANDLE(MPI_File) :: file
#if defined(BINDING_MPI) && defined(MPICH_4)
  ! Its module lacks this name.
  external MPI_CONVERSION_FN_NULL
#endif
  call test_begin()
  call MPI_Register_datarep('negated ', MPI_CONVERSION_FN_NULL, negate, extent_of, 100_aint, ierror)
  if (rank == 0) then
    call MPI_File_open(MPI_COMM_SELF, 'numbers', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
                       MPI_INFO_NULL, file, ierror)
    call MPI_File_set_view(file, start, MPI_INTEGER, MPI_INTEGER, 'negated', MPI_INFO_NULL, ierror)
    values = [1, 2]
    call MPI_File_write_at(file, start, values, 2, MPI_INTEGER, MPI_STATUS_IGNORE, ierror)
    call MPI_File_read_at(file, start, values, 2, MPI_INTEGER, MPI_STATUS_IGNORE, ierror)
    CHECK(ierror == MPI_SUCCESS .and. all(values == [99, 98]))
    call MPI_File_close(file, ierror)
  end if
  call test_end()
end program
