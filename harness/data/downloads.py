"""Published files, from the mirror, the cache or the network, and always checksummed."""

import os
from dataclasses import dataclass
from pathlib import Path

from harness.errors import Unavailable

CONNECT_SECONDS = 5
READ_SECONDS = 30


@dataclass(frozen=True)
class PublishedFile:
    """A file at a pinned address. `path` is its place under the mirror and under the cache's ``raw/``."""

    path: str
    url: str
    sha256: str


def cache_folder() -> Path:
    """Return ``SCHARNESS_CACHE``, or else the user's cache folder."""
    if folder := os.environ.get("SCHARNESS_CACHE"):
        return Path(folder).expanduser()
    import pooch

    return pooch.os_cache("scharness")


def is_local(file: PublishedFile) -> bool:
    """Whether the mirror or the cache holds a file of that name."""
    return _mirrored(file) is not None or _cached(file).is_file()


def fetch(file: PublishedFile) -> Path:
    """Return a verified copy: the mirror's, the cache's, or one downloaded in a single attempt.

    Raises
    ------
    Unavailable
        If the mirror's copy is not the published file, or the download fails or is not.
    """
    import pooch

    if mirrored := _mirrored(file):
        if pooch.file_hash(str(mirrored)) != file.sha256:
            raise Unavailable(
                f"{mirrored} does not have the published checksum (SHA-256 {file.sha256}). "
                f"Replace it with {file.url}, or unset SCHARNESS_MIRROR."
            )
        return mirrored
    target = _cached(file)
    downloader = pooch.HTTPDownloader(timeout=(CONNECT_SECONDS, READ_SECONDS))
    try:
        pooch.retrieve(file.url, f"sha256:{file.sha256}", target.name, target.parent, downloader=downloader)
    except (OSError, ValueError) as error:  # requests raises the first, and pooch's checksum the second
        raise Unavailable(
            f"Could not download {file.url}: {_root_cause(error)}. "
            f"Try again when online, or put the file at {file.path} in the folder named by SCHARNESS_MIRROR."
        ) from error
    return target


def _mirrored(file: PublishedFile) -> Path | None:
    folder = os.environ.get("SCHARNESS_MIRROR")
    return path if folder and (path := Path(folder).expanduser() / file.path).is_file() else None


def _cached(file: PublishedFile) -> Path:
    return cache_folder() / "raw" / file.path


def _root_cause(error: BaseException) -> str:
    """Dig "Connection refused" out from under the layers that requests and urllib3 wrap around it."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return str(error).rstrip(".") or type(error).__name__
