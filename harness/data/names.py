"""Names of columns and layers, as people type them and as messages quote them."""

import re
from collections.abc import Iterable


def plain(name: object) -> str:
    """Drop case and punctuation, so that ``Cell Type``, ``cell.type`` and ``cell_type`` compare equal."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """Return the name that is `wanted` exactly, else the only one that is but for case and punctuation."""
    names = list(names)
    if wanted in names:
        return wanted
    similar = [name for name in names if plain(name) == plain(wanted)]
    return similar[0] if len(similar) == 1 else None


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Quote the first few names."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + more or "none"


def option(name: str, value: str) -> str:
    """Spell an option for the command line and for Python."""
    return f"--sc-{name.replace('_', '-')} {value} ({name}= in Python)"
