"""The MPI library and its launcher."""

import contextlib
import ctypes
import os
import shutil
import sys
from pathlib import Path
from typing import Any, NoReturn

from mpiga.core.errors import InputError

# Set for each task by some launcher. Not SLURM_NTASKS, which a batch script's own shell has too.
_SIZES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "FLUX_JOB_SIZE")
_RANKS = ("PMI_RANK", "PMI_ID", "PMIX_RANK", "PALS_RANKID", "ALPS_APP_PE", "JSM_NAMESPACE_RANK")


def launched_ranks() -> int:
    """How many processes the launcher says it started."""
    return max((int(size) for name in _SIZES if (size := os.environ.get(name, "")).isdigit()), default=1)


def under_launcher() -> bool:
    return launched_ranks() > 1 or any(name in os.environ for name in _RANKS)


def is_first_process() -> bool:
    """Whether this process is the one to say what all of them would say. Works before MPI has started."""
    names = (*_RANKS, "SLURM_PROCID", "FLUX_TASK_RANK", "MV2_COMM_WORLD_RANK") if under_launcher() else ()
    return next((os.environ[name] for name in names if name in os.environ), "0") == "0"


def has_joined_job() -> bool:
    """Whether MPI has started here with other ranks, which then wait for each other as they exit."""
    mpi = sys.modules.get("mpi4py.MPI")
    return bool(mpi and mpi.Is_initialized() and (mpi.Is_finalized() or mpi.COMM_WORLD.Get_size() > 1))


def is_fault_tolerant() -> bool:
    """Whether the job goes on when a rank dies, as under Open MPI's `mpiexec --with-ft ulfm`."""
    return os.environ.get("OMPI_MCA_mpi_ft_enable", "").lower() in ("1", "true")  # noqa: SIM112


def load_mpi() -> Any:
    """It does not start MPI, unless the user's program has."""
    try:
        if "mpi4py.MPI" not in sys.modules:
            import mpi4py

            mpi4py.rc(initialize=False, finalize=True)
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"several ranks need an MPI library, and mpi4py found none ({str(error).splitlines()[0]}). "
            "Load your cluster's MPI module, or on a machine with no MPI run `pip install mpich`"
        ) from None
    return MPI


def start_mpi() -> Any:
    """Refuses a launcher that does not belong to the library."""
    mpi = load_mpi()
    if not mpi.Is_initialized():
        built = mpi.Get_library_version().lower()
        if (
            "PMIX_RANK" in os.environ
            and "PMI_RANK" not in os.environ
            and "mpich configure" in built
            and "pmix" not in built
        ):
            _refuse_launcher("speaks only PMIx")  # MPICH would abort
        mpi.Init_thread()
    if mpi.COMM_WORLD.Get_size() == 1 < launched_ranks():
        _refuse_launcher(f"has started {launched_ranks()} separate copies instead of one MPI job")
    if is_fault_tolerant():
        _skip_last_fence(mpi)
    return mpi


def _skip_last_fence(mpi: Any) -> None:
    """In MPI_Finalize the living ranks meet, and then wait at a fence of the launcher's, at times for the dead too.

    This is the parameter async_mpi_finalize, set in place since the user's program may have started MPI already.
    """
    with contextlib.suppress(ValueError):  # a version that does not have it
        ctypes.c_bool.in_dll(ctypes.CDLL(mpi.__file__), "ompi_async_mpi_finalize").value = True


def _refuse_launcher(sign: str) -> NoReturn:
    sys.excepthook = sys.__excepthook__  # there is no job to end
    raise InputError(
        f"the launcher {sign}: it does not belong to this MPI library ({load_mpi().get_vendor()[0]}). Use "
        "`mpiga run -n`, the library's own mpiexec, or srun with --mpi=pmi2 (MPICH) or --mpi=pmix (Open MPI)"
    )


def library_version() -> str | None:
    """Of the MPI in use, if any is."""
    if "mpi4py.MPI" not in sys.modules:
        return None
    return " ".join(load_mpi().Get_library_version().strip("\0").splitlines()[0].split())


def launcher(ranks: int, *, fault_tolerant: bool = False) -> list[str]:
    """The command that starts `ranks` processes with the launcher of the library that mpi4py loads."""
    vendor, version = load_mpi().get_vendor()
    if fault_tolerant and not (vendor == "Open MPI" and version >= (5,)):
        raise InputError(f"--fault-tolerant needs Open MPI 5 or later, not {vendor} {'.'.join(map(str, version))}")
    # Debian keeps several launchers side by side, told apart by a suffix.
    names = [f"mpiexec.{vendor.lower().replace(' ', '')}", "mpiexec"]
    for folder in (*_folders_beside_library(), None):
        for name in names:
            if program := shutil.which(name, path=folder):
                flags = []
                if vendor == "Open MPI":
                    flags = ["--oversubscribe", "--bind-to", "none", *["--allow-run-as-root"] * (os.getuid() == 0)]
                return [program, *flags, *["--with-ft", "ulfm"] * fault_tolerant, "-n", str(ranks)]
    raise InputError(f"found no mpiexec for {vendor}; start the ranks yourself, as in `srun mpiga run JOB`")


def _folders_beside_library() -> list[Path]:
    import psutil

    if not psutil.LINUX:
        return [Path(sys.prefix, "bin")]
    files = (Path(mapping.path) for mapping in psutil.Process().memory_maps())
    libraries = [file for file in files if file.name.startswith(("libmpi.", "libmpich."))]
    return [parent / "bin" for library in libraries for parent in library.parents[:3]]
