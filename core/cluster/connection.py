"""Joining or starting a Ray cluster, and dividing it between workers."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple
from unittest.mock import patch

from ..errors import AnchorlabError, count_of, first_line

_CPUS = 4  # per worker, unless told how many workers there are
# Read when Ray is imported. The second one, whatever its name, keeps a cluster on loopback.
_PRIVATE = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


class Share(NamedTuple):
    """What each of `workers` gets."""

    workers: int
    cpus: int
    gpus: int


def divide(nodes: Sequence[Mapping[str, float]], wanted: int | None, use_gpus: bool) -> Share:
    """nodes: each one's resources. A worker cannot span two of them."""

    def room(cpus: int, gpus: int) -> int:
        fitting = [min(n.get("CPU", 0) // cpus, n.get("GPU", 0) if gpus else n.get("CPU", 0)) for n in nodes]
        return int(sum(fitting))

    gpus = int(use_gpus and room(1, 1) > 0)
    if not (most := room(1, gpus)):
        raise AnchorlabError("the Ray cluster has no node with a CPU to work on")
    if wanted and wanted > most:
        raise AnchorlabError(f"the Ray cluster has room for {count_of(most, 'worker')}, not {wanted}")
    largest = int(max(node.get("CPU", 0) for node in nodes))
    workers = wanted or (most if gpus else room(min(_CPUS, largest), 0))
    return Share(workers, max(cpus for cpus in range(1, largest + 1) if room(cpus, gpus) >= workers), gpus)


@contextmanager
def connection(address: str | None) -> Iterator[None]:
    """To the cluster at `address`; without one, to that which this program has joined, or to a new one."""
    with patch.dict(os.environ, {} if address else _PRIVATE):
        import ray

        if ray.is_initialized():
            if address:
                raise AnchorlabError("this program has already joined a Ray cluster; pass ray=True to use it")
            yield
            return
        try:
            if address:
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
            else:
                _start_privately()
        except (ConnectionError, ValueError, RuntimeError, ImportError, ray.exceptions.RayError) as error:
            where = f"join the Ray cluster at {address}" if address else "start Ray"
            raise AnchorlabError(f"cannot {where}: {first_line(error)}") from error
        try:
            yield
        finally:
            ray.shutdown()


def _start_privately() -> None:
    import ray
    from ray._private.node import Node

    def no_api_server(node: Node, **_: object) -> None:
        node._webui_url = ""

    # Without a dashboard, that server holds only the usage reporter, which asks three cloud providers'
    # metadata addresses who they are even when reporting is off.
    with (
        patch.object(Node, "start_api_server", no_api_server),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),  # in case Ray was imported before
    ):
        ray.init("local", include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
