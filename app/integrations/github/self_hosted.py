"""Self-hosted runners of a repository or an organisation, and their labels."""

from app.core.errors import RemoteError
from app.integrations.github.connection import Connection
from app.integrations.github.payloads import Id, Payload, parse


class Label(Payload):
    name: str
    type: str = "custom"


class Machine(Payload):
    id: Id
    name: str
    status: str = ""
    labels: list[Label] = []  # noqa: RUF012

    @property
    def own_labels(self) -> list[str]:
        """The others, such as `self-hosted` and `linux`, cannot be taken off."""
        return [label.name for label in self.labels if label.type == "custom"]


def machines(connection: Connection, owner_path: str) -> list[Machine]:
    """`owner_path` is /repos/OWNER/NAME or /orgs/NAME."""
    return [parse(Machine, item) for item in connection.each(f"{owner_path}/actions/runners", "runners")]


def remove_labels(connection: Connection, owner_path: str, machine_id: int) -> None:
    connection.send("DELETE", f"{owner_path}/actions/runners/{machine_id}/labels")


def add_labels(connection: Connection, owner_path: str, machine_id: int, labels: list[str]) -> None:
    """It keeps those that someone has added meanwhile. A machine that has been removed needs none."""
    path = f"{owner_path}/actions/runners/{machine_id}/labels"
    try:
        connection.send("POST", path, {"labels": labels}, repeatable=True)
    except RemoteError as error:
        # A lost permission gives 404 too, but then the list cannot be read either.
        if error.status != 404 or any(machine.id == machine_id for machine in machines(connection, owner_path)):
            raise
