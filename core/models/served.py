"""What a run needs to know of a subject on a server, beyond what it asks of any subject."""

from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

from ..progress import Progress
from ..study import Server, StudiedModel


@runtime_checkable
class Served(Protocol):
    """A server's weights cannot be hashed, so it is recognized by how it writes."""

    @property
    def url(self) -> str: ...

    def keep(self, markers: Callable[[], Sequence[str]]) -> None:
        """What must survive in the text that it returns. Asked for only if the server is checked."""

    def describe(self, progress: Progress) -> Server:
        """Checks the server, for a new study's record."""

    def stand_in_for(self, held: StudiedModel | None) -> bool:
        """Takes the study's identity if only the address differs, and says so; or else its own."""

    def expect(self, signature: Sequence[str], when: str) -> None:
        """No more is sampled unless the server still writes as it did `when`."""
