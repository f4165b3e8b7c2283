"""`--scheduler`: the connection to a Dask cluster."""

from contextlib import ExitStack
from typing import Any

from betahat.errors import BetahatError, need_extra

_PATIENCE_SECONDS = 10

connections = ExitStack()
"""Closed when the command ends."""


def connect(address: str | None) -> Any:
    """A client that closes with the command, or `None` without an address."""
    if address is None:
        return None
    distributed = need_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BetahatError(f"No Dask scheduler answers at {address}: {error}") from error
    connections.callback(client.close)
    return client
