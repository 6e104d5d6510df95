"""Running under mpirun."""

import os
from typing import Any

# What Open MPI's launcher, and MPICH's or Slurm's, tell each process.
LAUNCHERS = [("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"), ("PMI_RANK", "PMI_SIZE")]


def place() -> tuple[int, int]:
    """This process's rank, and how many were started."""
    for rank, size in LAUNCHERS:
        if os.environ.get(rank, "").isdecimal() and os.environ.get(size, "").isdecimal():
            return int(os.environ[rank]), int(os.environ[size])
    return 0, 1


def world() -> Any:
    """The communicator, or None for one process."""
    size = place()[1]
    if size == 1:
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError):
        raise RuntimeError("several processes need MPI: pip install 'modeweave[mpi]'") from None
    if MPI.COMM_WORLD.size != size:
        raise RuntimeError("this mpirun belongs to another MPI than the one that mpi4py loads")
    return MPI.COMM_WORLD
