"""The handle that most of the service's functions take."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TypeVar

from sqlalchemy.orm import Session

from app.builds.options import Options
from app.builds.services import Services
from app.builds.tables import Repository
from app.core.tasks import Task, Work
from app.integrations.github.repository import RepositoryApi
from app.integrations.providers.interface import Provider
from app.integrations.providers.registry import provider_named

P = TypeVar("P", bound=Provider)


@dataclass(frozen=True)
class Project:
    """The services, bound to one repository."""

    services: Services
    repository: Repository

    @property
    def id(self) -> int:
        return self.repository.id

    @cached_property
    def options(self) -> Options:
        return Options.model_validate(self.repository.config)

    @property
    def shadow(self) -> bool:
        """In shadow mode nothing is posted and nothing is rerun."""
        return self.services.settings.shadow or self.options.shadow

    @cached_property
    def api(self) -> RepositoryApi:
        return self.services.github.repository(self.repository.full_name, self.repository.installation_id)

    def provider(self, name: str) -> Provider:
        return self.connect(provider_named(name))

    def connect(self, provider: type[P]) -> P:
        services = self.services
        return provider(services.settings, self.repository.full_name, self.id, lambda: self.api, services.pauses)

    def now(self) -> datetime:
        return self.services.clock.now()

    def read(self) -> AbstractContextManager[Session]:
        return self.services.database.read()

    def write(self) -> AbstractContextManager[Session]:
        return self.services.database.write(self.id)

    def is_upgrading(self) -> bool:
        """Whether stored logs are being read again, so that two versions of signatures are mixed."""
        return self.services.queue.is_open(Task(Work.UPGRADE_FINDINGS, self.id))

    def schedule(self, session: Session, work: str, subject: object = "", seconds: float = 0) -> None:
        self.services.queue.schedule(session, Task(work, self.id, str(subject)), seconds)

    def schedule_alone(self, work: str, subject: object = "", seconds: float = 0) -> None:
        self.services.queue.schedule_alone(Task(work, self.id, str(subject)), seconds)
