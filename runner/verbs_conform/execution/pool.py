"""The one way to run cases somewhere: open_workers()."""

import contextlib
import resource
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import Callable, Optional

from ..backends import backends_for
from ..backends.base import Backend
from ..catalogue.suite import Suite
from ..config.settings import CaseSettings, Debugging, Placement
from ..inventory.hosts import Inventory
from ..inventory.ports import PortUnderTest
from ..support import messages
from ..support.errors import Unavailable, UsageError
from .worker import Worker

_MOST_THREADS = 1 << 16


class Workers:
    """A pool of workers for each host, or one for the lab. No machine starts until it is needed."""

    def __init__(
        self,
        suite: Suite,
        placement: Placement,
        settings: CaseSettings,
        logs: Path,
        say: Callable[[str], None],
        debugging: Debugging,
    ) -> None:
        backends, peer = backends_for(suite, placement, say)
        self._placement = placement
        self._say = say
        self._peer = peer
        self._new_worker = partial(
            Worker,
            peer=peer,
            settings=settings,
            suite_folder=suite.folder,
            logs=logs,
            say=say,
            debugging=debugging,
        )
        self.pools = {each: [self._new_worker(1, each)] for each in backends}
        self.threads = ThreadPoolExecutor(_MOST_THREADS)
        """Each call on a worker blocks, so each needs a thread."""
        if len(backends) > 1:
            _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def grow(self, backend: Backend, size: int) -> list[Worker]:
        pool = self.pools[backend]
        pool += [self._new_worker(number + 1, backend) for number in range(len(pool), size)]
        return pool

    def only_worker(self) -> Worker:
        """For a command that uses one worker on one host. The worker is ready to start."""
        if len(self.pools) > 1:
            raise UsageError("this command takes one host: name it with --host")
        return self._prepared[0]

    def only_port(self) -> PortUnderTest:
        ports = {each.name: each for each in reversed(self.inventory.ports)}
        if not ports:
            raise Unavailable(str(self.inventory.untested[0]))
        if len(ports) > 1:
            names = ", ".join(sorted(map(str, ports)))
            raise UsageError(f"this command takes one port: give --device one of {names}")
        return ports.popitem()[1]

    @cached_property
    def inventory(self) -> Inventory:
        """Starts every worker, and surveys each host once."""
        probed = self._placement.probed_devices
        surveys = [self.threads.submit(first.survey, probed) for first in self._prepared]
        others = [self.threads.submit(w.start) for pool in self.pools.values() for w in pool[1:]]
        inventory = Inventory(self._placement, self._say)
        for backend, survey in zip(self.pools, surveys):
            with inventory.tolerate_host_failure(backend.host):
                inventory.add(backend, *survey.result())
        for start in others:
            with contextlib.suppress(Unavailable):  # The worker retries at its first case.
                start.result()
        if any(each.port.advertised for each in inventory.ports):
            # A driver may log each probe that it refuses, which would read as the first case's.
            everyone = [worker for pool in self.pools.values() for worker in pool]
            list(self.threads.map(Worker.skip_ordinary_log, everyone))
        return inventory

    def replace_guests(self) -> None:
        """Lets a scheduler run again. It ends by tearing down each guest's devices."""
        for worker in (each for pool in self.pools.values() for each in pool):
            if worker.is_disposable:
                worker.stop()

    def close(self) -> None:
        """Abandons the cases in flight, and leaves no machine running."""
        workers = [worker for pool in self.pools.values() for worker in pool]
        for worker in workers:
            worker.abort()
        self.threads.shutdown()
        with ThreadPoolExecutor(_MOST_THREADS) as threads:
            list(threads.map(Worker.stop, workers))

    @cached_property
    def _prepared(self) -> list[Worker]:
        """The first worker of each pool, after any download or build that it needs."""
        for backend in [*self.pools, *filter(None, [self._peer])]:
            backend.prepare()
        return [pool[0] for pool in self.pools.values()]


@contextlib.contextmanager
def open_workers(
    suite: Suite,
    placement: Placement,
    settings: Optional[CaseSettings] = None,
    logs: Optional[Path] = None,
    say: Callable[[str], None] = messages.say,
    debugging: Optional[Debugging] = None,
) -> Iterator[Workers]:
    """Without `logs`, the consoles go to a temporary folder, which is kept only after a failure."""
    folder = logs or Path(tempfile.mkdtemp(prefix="verbs-conform-"))
    try:
        settings, debugging = settings or CaseSettings(), debugging or Debugging()
        workers = Workers(suite, placement, settings, folder, say, debugging)
        with contextlib.closing(workers):
            yield workers
        if not logs:
            shutil.rmtree(folder)
    finally:
        if not logs:
            with contextlib.suppress(OSError):
                folder.rmdir()
