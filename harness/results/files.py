"""Writes files so that a reader never sees half of one."""

import uuid
from pathlib import Path

from harness.errors import InputError


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, or leave it as it was."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Make room there, or choose a folder that can be written."
        ) from None
