"""An MPI program, under the real mpirun, in which one rank goes wrong."""

import random
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.planted import cpp_plants, debian
from benchmarks.planted.cases import Case, Project, matching
from benchmarks.planted.checkout import Checkout
from benchmarks.planted.sites import Mode, Plant, Site, body_of, dealt

_ONE_MACHINE = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
}
_PLANTS = (
    replace(cpp_plants.SEGFAULT, lines=matching("Signal: Segmentation fault", "Signal code", "exited on signal 11")),
    replace(cpp_plants.DIVISION, lines=matching("Signal: Floating point", "Signal code", "exited on signal 8")),
    *cpp_plants.ASSERTS,
    Plant(
        "MPI_Abort",
        'fprintf(stderr, "error: halo of rank 1 has %d cells, expected 64\\n", getpid() % 50);\n'
        "MPI_Abort(MPI_COMM_WORLD, 3);",
        matching(r"halo of rank 1 has \d+"),
        cpp_plants.includes("unistd.h"),
    ),
    Plant(
        "invalid rank",
        "int token = 0;\nMPI_Send(&token, 1, MPI_INT, 7, 0, MPI_COMM_WORLD);",
        matching("An error occurred in MPI_Send", "MPI_ERR_RANK"),
    ),
    Plant(
        "invalid count",
        "int token = 0;\nMPI_Bcast(&token, -1, MPI_INT, 0, MPI_COMM_WORLD);",
        matching("An error occurred in MPI_Bcast", "MPI_ERR_COUNT"),
    ),
)


def _on_rank_one(plant: Plant) -> Plant:
    guard = "int rank;\nMPI_Comm_rank(MPI_COMM_WORLD, &rank);\nif (rank == 1) {"
    return replace(plant, statement=f"{guard}\n{plant.statement}\n}}")


def _netpipe(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    sites = [Site("src/mpi.c", body_of(name)) for name in ("RecvData", "Sync")]
    modes = [
        Mode(
            f"mpirun {options}".strip(),
            f"make mpi CFLAGS='-g -w' && mpirun --oversubscribe -n 2 {options} ./NPmpi -u 8 -n 5 -p 0",
            [_on_rank_one(plant) for plant in _PLANTS],
            count,
            environment=_ONE_MACHINE,
            dress=("mpirun",),
        )
        for options, count in (("", 7), ("--tag-output", 7), ("--timestamp-output", 2))
    ]
    return dealt(checkout, rng, sites, [*modes, Mode("gcc, make", "make mpi", cpp_plants.C_COMPILE)])


PROJECTS = (Project("netpipe", lambda at: debian.upstream_source(at, "netpipe=3.7.2-8"), _netpipe),)
