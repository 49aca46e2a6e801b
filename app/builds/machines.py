"""Which of CI's machines have a past, so that one job there says something about the next."""

from datetime import timedelta

# How far apart two jobs on one machine may be for that.
SICK_WINDOW = timedelta(hours=6)
# GitHub's own runners are new for every job, whatever their name.
_HOSTED = ("GitHub Actions", "Hosted Agent")


def is_named_machine(machine: str) -> bool:
    return bool(machine) and not machine.startswith(_HOSTED)
