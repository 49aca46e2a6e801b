"""A runner's machine."""

from dataclasses import dataclass

from gpu_probes.models.messages import Message, one_line


@dataclass(frozen=True)
class Gpu(Message):
    name: str
    compute_capability: str
    memory_mib: int
    pci_bus_id: str = ""


@dataclass(frozen=True)
class Environment(Message):
    """A machine. What could not be read is None."""

    gpus: tuple[Gpu, ...] = ()
    driver: str | None = None
    # The newest CUDA that the driver supports, and the version of the toolkit's runtime library.
    driver_cuda: str | None = None
    cuda: str | None = None
    cusparse: str | None = None

    @property
    def label(self) -> str:
        """Such as "H100 80GB HBM3, CUDA 13.0"."""
        gpu = self.gpus[0].name.removeprefix("NVIDIA ") if self.gpus else "no GPU"
        return one_line(f"{gpu}, CUDA {self.cuda}" if self.cuda else gpu, 100)
