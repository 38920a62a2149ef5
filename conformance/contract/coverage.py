"""The minimum coverage of a run."""

from typing import Annotated

from dsh_conformance.contract.node import Doc, Node


class MinimumCoverage(Node):
    """The least percentage of the plugin's own functions that a whole run must execute."""

    server: Annotated[Annotated[int, Doc("A percentage.", ge=1, le=100)] | None, Doc("Of those in the host.")] = None
    client: Annotated[Annotated[int, Doc("A percentage.", ge=1, le=100)] | None, Doc("Of those in the page.")] = None

    @property
    def minimums_by_side(self) -> dict[str, int]:
        return {side: minimum for side, minimum in (("server", self.server), ("client", self.client)) if minimum}

    def validate(self) -> None:
        if not self.minimums_by_side:
            raise self.create_error('asserts nothing. Give "server" or "client" a percentage, such as 80.')
