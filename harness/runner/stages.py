"""The cache of stages that several cases share, such as a normalisation."""

import contextlib
import pickle
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from harness.results.files import write_atomically
from harness.runner.job import Outcome

_MOST_BYTES = 2**30


class StageCache:
    """Outcomes by key, in a folder that the processes of one run share. The oldest go above 1 GiB."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str, compute: Callable[[], Outcome]) -> Outcome:
        """Return the stored outcome, or compute it while other processes that want it wait."""
        path = self._folder / f"{key}.stage"
        with FileLock(path.with_suffix(".lock")):
            with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
                return pickle.load(file)
            outcome = compute()
            self._make_room()
            write_atomically(path, pickle.dumps(outcome, pickle.HIGHEST_PROTOCOL))
            return outcome

    def _make_room(self) -> None:
        with FileLock(self._folder / "eviction.lock"):
            stored = 0
            for path in sorted(self._folder.glob("*.stage"), key=lambda path: -path.stat().st_mtime):
                stored += path.stat().st_size
                if stored > _MOST_BYTES:
                    path.unlink()
