"""What every kind of target does."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

from pithead.catalog.tables import Connection
from pithead.data.export import TableStream
from pithead.errors import InputError
from pithead.service.site import Site

TURN_SECONDS = 300
"""How long a delivery waits for another to the same target."""

Confirm = Callable[[], None]
"""Raises unless the job is still this coordinator's."""


@dataclass(frozen=True)
class Outcome:
    place: str
    """The target's name, with its schema if it has one."""
    written: bool = True
    """False for an append that the target already had."""
    renamed: dict[str, str] = field(default_factory=dict)
    """The columns whose names the target cannot hold, and what it calls them."""


@dataclass(frozen=True)
class Target(ABC):
    site: Site
    connection: Connection
    name: str
    appends: bool
    overwrite: bool

    @property
    def location(self) -> str:
        return self.site.location_of(self.connection)

    @abstractmethod
    def check(self) -> None:
        """Refuses what is wrong whatever the target holds."""

    @abstractmethod
    def write(self, table: TableStream, key: str, confirm: Confirm) -> Outcome:
        """Changes the target in one step, unless it is an append whose `key` the target has taken before.

        It confirms last, when no other delivery can get ahead of it. So a late coordinator undoes no later delivery.
        """

    def require_right_to_replace(self, is_own: bool) -> None:
        if not (is_own or self.appends or self.overwrite):
            raise InputError(
                f'"{self.name}" exists, and what it holds is not Pithead\'s work. '
                "Choose another target, or set overwrite to replace it.",
                "overwrite",
            )

    def refusal(self, cause: str) -> InputError:
        return InputError(f'"{self.name}" in "{self.connection.name}" was not written: {cause.rstrip(".")}.', "target")
