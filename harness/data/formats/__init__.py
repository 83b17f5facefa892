"""One module per family of file formats, each imported only when a file of its kind is read.

Each has ``read(path, request) -> AnnData``, cells × genes, with the values as they are stored.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Request:
    """What a reader may need to know beyond the path, and where it says what it chose.

    Attributes
    ----------
    layer
        The genome or assay to read, in files whose matrices have different genes.
    genes_in
        ``"rows"`` or ``"columns"``, for text tables.
    known_cells
        The entries of the metadata table, which show on which side of a text table the cells are.
    notes
        Sentences for the user; readers append to it.
    """

    layer: str | None = None
    genes_in: str | None = None
    known_cells: frozenset[str] = frozenset()
    notes: list[str] = field(default_factory=list)
