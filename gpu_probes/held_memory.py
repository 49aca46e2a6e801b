"""For how long have processes left a GPU with too little memory? Pure."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Holder:
    pid: int
    # None if the driver does not say.
    mib: int | None
    # Since it started. 0 if it cannot be seen from here, as it may then be any job's.
    seconds: int


@dataclass(frozen=True)
class MemoryUse:
    free_mib: int
    total_mib: int
    holders: tuple[Holder, ...]


def is_too_little(free: int, total: int, min_free_percent: int) -> bool:
    return 100 * free < min_free_percent * total


def last_holder(use: MemoryUse, min_free_percent: int) -> Holder | None:
    """The oldest process with which the GPU is too full, even if all younger ones let go."""
    free = use.free_mib
    if not is_too_little(free, use.total_mib, min_free_percent):
        return None
    for holder in sorted(use.holders, key=lambda holder: holder.seconds):
        free += use.total_mib if holder.mib is None else holder.mib
        if not is_too_little(free, use.total_mib, min_free_percent):
            return holder
    return None
