"""Reaching a Dask scheduler, with an error that says what to put right."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from distributed import Client, Security, comm

from ...support.errors import ClusterError

CONNECT_SECONDS = 5
_TLS_SETTINGS = (
    "Dask's settings distributed.comm.tls.ca-file, .client.cert and .client.key "
    "(DASK_DISTRIBUTED__COMM__TLS__CA_FILE and so on)"
)


def connect(address: str) -> Client:
    """A client of the scheduler at ``address``, which the caller closes."""
    # A Client that fails to start can stall or print tracebacks when it is collected.
    check_address(address)
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError, RuntimeError:
        raise _no_answer(address) from None


def check_address(address: str) -> None:
    """Refuse an address at which no scheduler lets us in."""
    try:
        settings = Security().get_connection_args("client")
    except OSError as error:
        raise ClusterError(
            f"The TLS certificates cannot be loaded ({error.strerror}); check {_TLS_SETTINGS}."
        ) from None
    if address.startswith("tls://") and settings["ssl_context"] is None:
        raise ClusterError(f"{address!r} needs certificates; name them in {_TLS_SETTINGS}.")
    try:
        # In a thread, because the caller's may be running an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _knock(address, settings)).result()
    except OSError, ValueError, RuntimeError:
        raise _no_answer(address) from None


async def _knock(address: str, settings: dict[str, Any]) -> None:
    connection = await asyncio.wait_for(comm.connect(address, **settings), CONNECT_SECONDS)
    await connection.close()


def _no_answer(address: str) -> ClusterError:
    remedy = "the address looks like tcp://host:8786, or tls://host:8786 if it uses TLS"
    if address.startswith("tls://"):
        remedy = f"it uses TLS with the certificates in {_TLS_SETTINGS}"
    return ClusterError(
        f"No Dask scheduler answers at {address!r}; check that it is running, and that {remedy}."
    )


def check_client(client: Any) -> None:
    """Refuse what could never run a search. An address is not tried until it is needed."""
    if isinstance(client, str):
        return
    if not isinstance(client, Client):
        raise ClusterError(
            f"client must be a dask.distributed.Client or a scheduler's address, not {client!r}."
        )
    if client.status != "running":
        raise ClusterError("The Dask client is not connected; make a new one, or search without.")
    if client.asynchronous:
        raise ClusterError("A search would block this Dask client's loop; use asyncio.to_thread.")
