"""Running under mpirun or srun."""

import os
from typing import Any

# What Open MPI, PMI (MPICH's or Slurm's) and PMIx tell each process: its rank, a variable
# that must be there too, and the number of processes, which the last two may leave out.
LAUNCHERS = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE", "PMI_SIZE"),
    ("PMIX_RANK", "PMIX_RANK", "SLURM_STEP_NUM_TASKS"),
    ("PMI_ID", "PMI_PORT", "PMI_SIZE"),
]
NO_MPI = (
    "several processes need MPI: pip install 'modeweave[mpi]' to use this machine's own, "
    "or 'modeweave[mpich]' to bring one"
)
_joined_as = 0


def leads() -> bool:
    """True of a process that works alone, whatever variables it has inherited."""
    return _joined_as == 0


def _number(variable: str) -> int | None:
    return int(text) if (text := os.environ.get(variable, "")).isdecimal() else None


def _place() -> tuple[int, int | None]:
    """This process's rank, and how many were started, if that is known."""
    for rank_variable, sign, size_variable in LAUNCHERS:
        if (rank := _number(rank_variable)) is not None and sign in os.environ:
            return rank, _number(size_variable)
    return 0, 1


def world() -> Any:
    """The communicator, or None for one process."""
    global _joined_as
    rank, size = _place()
    if size == 1:
        return None
    if "OMPI_COMM_WORLD_RANK" in os.environ and "MPI4PY_LIBMPI" not in os.environ:
        os.environ.setdefault("MPI4PY_MPIABI", "openmpi")  # Or an MPICH from pip would come first.
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError):
        raise RuntimeError(NO_MPI) from None
    comm = MPI.COMM_WORLD
    if comm.rank != rank or size not in (None, comm.size):
        raise RuntimeError(
            f"the launcher belongs to another MPI than {MPI.get_vendor()[0]}, which mpi4py loaded; "
            "pip uninstall mpich if that hides this machine's own, or set MPI4PY_LIBMPI to its path"
        )
    _joined_as = rank
    return comm if comm.size > 1 else None
