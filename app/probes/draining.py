"""Takes the labels off a CI machine that fails `health`, so that it gets no jobs, and puts them back when it passes."""

from contextlib import suppress
from urllib.parse import quote

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.repositories import with_current_options
from app.core.errors import RemoteError
from app.integrations.github import self_hosted
from app.integrations.github.self_hosted import Machine
from app.probes.queries import granted_runners
from app.probes.queueing import ProbeWork
from app.probes.results import mark_recent_failures
from app.probes.tables import Drain

RECHECK_SECONDS = 60
# Repositories can share a pool, so their drains take turns under one lock.
_ALL_REPOSITORIES = 0


class NotDrainedError(Exception):
    """The message says why, and ends the sentence "It is not drained: "."""


def drains_of(project: Project, session: Session) -> dict[str, Drain]:
    """By the machine's name in lower case."""
    return {drain.machine: drain for drain in session.scalars(sa.select(Drain).filter_by(repository_id=project.id))}


def drain_machines(project: Project, _subject: str) -> None:
    """Brings GitHub in line with the runners' health. Every step may be repeated."""
    with suppress(RemoteError):
        project = with_current_options(project)
    options = None if project.shadow else project.options.probes.drain
    with project.read() as session:
        offers = [runner.capabilities for runner in granted_runners(project, session) if runner.sick_since]
        drains = drains_of(project, session)
    sick = {name.lower() for offer in offers if offer and options for name in offer.ci_runners}
    if sick or drains:
        project.schedule_alone(ProbeWork.DRAIN, seconds=RECHECK_SECONDS)
    for name in [*sorted(drains.keys() - sick), *sorted(sick)]:
        drain = drains.get(name) or Drain(repository_id=project.id, machine=name)
        try:
            if not (options and name in sick):
                _restore(project, drain)
            elif drain.drained_at is None:
                _drain(project, drain, options.max_percent)
        except (RemoteError, NotDrainedError) as error:
            with project.write() as session:
                session.merge(Drain(repository_id=project.id, machine=name, obstacle=str(error)))


def _drain(project: Project, drain: Drain, max_percent: int) -> None:
    if drain.labels is None:
        owner_path, machine, listed = _find(project, drain.machine)
        with project.services.database.write(_ALL_REPOSITORIES) as session:
            taken = session.scalars(sa.select(Drain).filter_by(owner_path=owner_path))
            _check_share(machine, listed, {each.github_id: each.labels or [] for each in taken}, max_percent)
            drain = session.merge(drain)
            drain.owner_path, drain.github_id, drain.labels = owner_path, machine.id, machine.own_labels
    self_hosted.remove_labels(project.api.connection, str(drain.owner_path), drain.github_id or 0)
    with project.write() as session:
        drain = session.merge(drain)
        drain.drained_at, drain.obstacle = project.now(), None
        # They can be rerun now, as they cannot land on it again.
        mark_recent_failures(project, session, [drain.machine])


def _restore(project: Project, drain: Drain) -> None:
    if drain.labels and drain.owner_path and drain.github_id:
        self_hosted.add_labels(project.api.connection, drain.owner_path, drain.github_id, drain.labels)
    with project.write() as session:
        session.execute(sa.delete(Drain).filter_by(repository_id=project.id, machine=drain.machine))


def _find(project: Project, name: str) -> tuple[str, Machine, list[Machine]]:
    """Where GitHub lists the machine, the machine, and all that are listed there."""
    refusals = []
    for owner_path in (project.api.path, f"/orgs/{quote(project.repository.full_name.partition('/')[0])}"):
        try:
            listed = self_hosted.machines(project.api.connection, owner_path)
        except RemoteError as error:
            if not error.is_refusal:
                raise
            refusals.append(f"; {error}")
            continue
        if machine := next((each for each in listed if each.name.lower() == name), None):
            return owner_path, machine, listed
    raise NotDrainedError(f"GitHub lists no self-hosted runner of that name{''.join(refusals[:1])}")


def _check_share(machine: Machine, listed: list[Machine], drained: dict[int | None, list[str]], percent: int) -> None:
    """Each label is a pool, since a job may ask for that one alone. A machine that is offline serves none."""
    if machine.id in drained:
        raise NotDrainedError("another repository has drained it already")
    if not machine.own_labels:
        raise NotDrainedError("it has no label that can be taken off")
    peers = [each for each in listed if each.status == "online" and each.id not in (machine.id, *drained)]
    for label in machine.own_labels:
        out = 1 + sum(label in labels for labels in drained.values())
        pool = out + sum(label in peer.own_labels for peer in peers)
        # A label that no other machine has, such as its own name, is no pool, unless it has no other.
        is_own = pool == 1 and any(set(machine.own_labels) & set(peer.own_labels) for peer in peers)
        if 100 * out > percent * pool and not is_own:
            raise NotDrainedError(f"{out} of the {pool} machines labelled {label} would be out, over {percent}%")
