! One of two ranks, through the interface that INTERFACE names: mpif.h, mpi or mpi_f08.
program partner
#if INTERFACE == 2
  use mpi_f08
  type(MPI_Comm) :: copy
#elif INTERFACE == 1
  use mpi
  integer :: copy
#else
  include 'mpif.h'
  integer :: copy
#endif
  integer :: e, rank, round, total, both(2), wrong = 0
  double precision :: most, wide(100)
  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
  do round = 1, 20
    most = rank
    wide = rank + 7
    call MPI_Allreduce(100, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
    call MPI_Allreduce(MPI_IN_PLACE, most, 1, MPI_DOUBLE_PRECISION, MPI_MAX, copy, e)
    call MPI_Bcast(wide, 100, MPI_DOUBLE_PRECISION, 1, copy, e)
    call MPI_Allgather(rank, 1, MPI_INTEGER, both, 1, MPI_INTEGER, copy, e)
    call MPI_Barrier(copy, e)
    if (total /= 200 .or. most /= 1 .or. wide(100) /= 8 .or. any(both /= [0, 1])) wrong = wrong + 1
  end do
  print '(i0, a)', wrong, ' wrong'
  call MPI_Finalize(e)
end program
