project('which_mpi', 'c')

# By default Meson first asks pkg-config for Open MPI, whatever is on PATH.
mpi = dependency('mpi', language: 'c', method: 'config-tool')

executable('in_c', '../programs/which_mpi.c', dependencies: mpi)
