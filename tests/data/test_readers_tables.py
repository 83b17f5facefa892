"""Count tables and tables of cells, as people save and type them."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from harness.data.readers import read_counts
from harness.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

CELLS = ["AAACCTGA-1", "AAACGGGT-1", "AAAGATGC-1", "AACTCAGG-1"]
GENES = ["ACTB", "GAPDH", "NA"]
VALUES = np.array([[12, 0, 3, 1250], [5, 1, 0, 0], [0, 0, 4, 6]])
FRAME = pd.DataFrame(VALUES, pd.Index(GENES, name="gene"), CELLS)
COUNTS = FRAME.to_csv()
LABELS = "cell,cell_type,batch\n" + "".join(
    f"{cell},{kind},{batch}\n"
    for cell, kind, batch in zip(CELLS, ["B cell", "T cell"] * 2, ["r1", "r1", "r2", "r2"], strict=True)
)

# Changes that mean nothing in either kind of table.
HARMLESS = {
    "clean": lambda text: text,
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: "sep=;\n" + text.replace(",", ";"),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "stray spaces": lambda text: text.replace(",", " , "),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n,,\n \n"),
    "title": lambda text: "Run 7, PBMC\nExported,2024\n\n" + text,
    "padded title": lambda text: "Table S1,,,,\n" + text,
    "comments": lambda text: "# made by a, b, c, d, e\n" + text + "End of report\n",
    "short header": lambda text: text.partition(",")[2],
    "empty corner": lambda text: "," + text.partition(",")[2],
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "empty first column": lambda text: "".join("," + line for line in text.splitlines(keepends=True)),
    "row numbers": lambda text: "".join(f"{i or ''},{line}\n" for i, line in enumerate(text.splitlines())),
    "header repeated": lambda text: text + text.splitlines()[0],
    "quoted, with spaces": lambda text: "".join(
        '"' + line.replace(",", '" "') + '"\n' for line in text.splitlines()
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(counts=COUNTS, labels=None, **options):
        (tmp_path / "counts.csv").write_bytes(counts.encode())
        if labels is not None:
            options["metadata"] = tmp_path / "labels.csv"
            options["metadata"].write_bytes(labels.encode())
        return read_counts(tmp_path / "counts.csv", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        *(pytest.param(change(COUNTS), id=name) for name, change in HARMLESS.items()),
        pytest.param(FRAME.T.to_csv(), id="genes in columns"),
        pytest.param(FRAME.T.to_csv(index_label="gene"), id="a heading left over from transposing"),
        pytest.param(FRAME.astype(float).to_csv(sep=";", decimal=","), id="decimal commas"),
        pytest.param(COUNTS.replace("1250", '"1,250"'), id="thousands"),
        pytest.param(COUNTS.replace("1250", "1.25e3"), id="exponent"),
        pytest.param(COUNTS + "Total,17,1,7,1256\n", id="totals row"),
        pytest.param(FRAME.assign(Length=[900, 80, 7], biotype="coding").to_csv(), id="gene annotations"),
        pytest.param(COUNTS.replace("\n", "\n,B,T,B,T\n", 1), id="second header"),
        pytest.param(
            FRAME.reset_index().melt("gene", None, "Cell", "Count").to_csv(index=False), id="triples"
        ),
    ],
)
def test_count_tables_read_alike(read, text):
    result = read(text)
    assert (list(result.obs_names), list(result.var_names)) == (CELLS, GENES)
    np.testing.assert_array_equal(result.X.toarray(), VALUES.T)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COUNTS.replace(",5,", ",,"), "line 3, column 'AAACCTGA-1', is empty"),
        (COUNTS.replace(",5,", ",NaN,"), "line 3.*'NaN'"),
        (COUNTS.replace(",12,", ",about 12,"), "line 2.*'about 12'"),
        (COUNTS.replace(",5,", ",-5,"), "negative"),
        (COUNTS.replace(",5,", ",0.5,"), "fractional"),
        (COUNTS.replace(",5,", ",5,5,"), "line 3 has 6 fields"),
        (COUNTS.replace("GAPDH", ""), "line 3 has counts but no name"),
        (COUNTS.replace(CELLS[1], ""), "column 3 has no name"),
        (COUNTS.replace("," + CELLS[1], ""), "header, line 1, has 4 fields"),
        (COUNTS.replace(",", ";").replace("1250", "1.000"), "thousands or decimals"),
        (COUNTS.replace(",", "\t").replace("1250", "1,250"), "thousands or decimals"),
        (COUNTS.replace("12,0,3,1250", "NA,NA,NA,NA"), "line 2.*'NA'"),
        ("probe,cell1,cell2\n" + "".join(f"{7 * i},0,1\n" for i in range(10)), "counts or numeric names"),
        (COUNTS[:-5], "line 4.*cut short"),
        (COUNTS.partition("\n")[2], "no header"),
        (COUNTS.partition("\n")[0], "holds no counts"),
        (LABELS, "--sc-metadata"),
        ("gene,cell,count\ng,c,1\ng,c,2\n", "line 3 repeats"),
    ],
)
def test_doubtful_count_tables_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=rf"counts\.csv: .*{message}"):
        read(text)


def test_orientation_is_never_guessed(read):
    text = pd.DataFrame(VALUES, list("abc"), list("wxyz")).to_csv()
    with pytest.raises(InputError, match="--sc-genes-in"):
        read(text)
    assert read(text, genes_in="rows").shape == (4, 3)
    assert read(text, genes_in="columns").shape == (3, 4)
    assert "columns are the cells of the metadata" in read(text, "w,B\nx,T\ny,B\nz,T\n").uns["notes"][0]
    with pytest.raises(InputError, match="not an orientation"):
        read(text, genes_in="down")
    with pytest.raises(InputError, match="do not show"):
        read(pd.DataFrame(VALUES[:2, :2], CELLS[:2], CELLS[2:]).to_csv())


@given(arrays(int, array_shapes(min_dims=2, max_dims=2, min_side=2), elements=st.integers(0, 10**6)))
def test_numbered_rows_and_columns_are_not_taken_for_counts(values):
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(values).to_csv(Path(folder, "a.csv"))
        result = read_counts(Path(folder, "a.csv"), genes_in="columns")
    np.testing.assert_array_equal(result.X.toarray(), values)


@pytest.mark.parametrize("header", [False, True, ["V1", "V2", "V3", "V4"]])
def test_a_matrix_without_row_names(read, header):
    result = read(pd.DataFrame(VALUES).to_csv(index=False, header=header), genes_in="rows")
    np.testing.assert_array_equal(result.X.toarray(), VALUES.T)


def test_labels_beside_the_counts(read):
    result = read(FRAME.T.assign(cell_type=list("BTBT"), batch=[1, 1, 2, 2]).to_csv())
    assert list(result.var_names) == GENES
    assert (list(result.obs["cell_type"]), list(result.obs["batch"])) == (list("BTBT"), list("1122"))


@pytest.mark.parametrize(
    "text",
    [
        *(pytest.param(change(LABELS), id=name) for name, change in HARMLESS.items()),
        pytest.param(LABELS.replace("cell_type,batch", "Cell Type,BATCH"), id="headings in words"),
        pytest.param("\n".join([LABELS.splitlines()[0], *LABELS.splitlines()[:0:-1]]), id="another order"),
        pytest.param(LABELS.replace("\n", "\nTTTTTTTT-1,NK,r3\n", 1), id="other cells first"),
        pytest.param(LABELS.replace("-1", ".1"), id="names as R rewrites them"),
        pytest.param(LABELS + LABELS.splitlines()[1], id="a row twice"),
        pytest.param(
            "\n".join(",".join(line.split(",")[::-1]) for line in LABELS.splitlines()), id="names last"
        ),
    ],
)
def test_label_tables_read_alike(read, text):
    obs = read(labels=text).obs
    assert list(obs["cell_type"]) == ["B cell", "T cell"] * 2
    assert list(obs["batch"]) == ["r1", "r1", "r2", "r2"]


@pytest.mark.parametrize("header", ["", "x\n", "barcode,kind\n", "My labels\nid,kind\n"])
def test_the_only_column_is_the_labels(read, header):
    rows = "".join(f"{cell},{kind}\n" for cell, kind in zip(CELLS, "BTBT", strict=True))
    assert list(read(labels=header + rows).obs["cell_type"]) == list("BTBT")


def test_cells_absent_from_the_table_have_no_label(read):
    result = read(labels=LABELS.replace(CELLS[1], "TTTTTTTT-1"))
    assert list(result.obs["cell_type"].isna()) == [False, True, False, False]
    assert f"labels.csv describes 3 of the 4 cells; it lacks {CELLS[1]!r}." in result.uns["notes"]


def test_a_label_typed_in_another_case(read):
    result = read(labels=LABELS.replace("T cell", "b Cell", 1))
    assert list(result.obs["cell_type"]) == ["B cell"] * 3 + ["T cell"]
    assert "Read 'b Cell' as 'B cell'." in result.uns["notes"]


def test_labels_that_look_like_numbers_stay_apart(read):
    labels = LABELS.replace("B cell", "1.1").replace("T cell", "1.10")
    assert list(read(labels=labels).obs["cell_type"]) == ["1.1", "1.10"] * 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LABELS.replace("-1", ""), "none of its columns holds the names.*'AAACCTGA-1'.*'AACTCAGG'"),
        (LABELS + f"{CELLS[0]},NK,r1\n", "lines 2 and 6 disagree"),
        (LABELS.replace("T cell", "T cell, naive", 1), "line 3 has 4 fields"),
        (LABELS.replace("batch", "cell_type"), "several columns are headed 'cell_type'"),
        (LABELS.replace("cell,cell_type,batch", "cell_type,batch,"), "does not line up"),
        ("", "empty"),
    ],
)
def test_doubtful_label_tables_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=rf"labels\.csv: .*{message}"):
        read(labels=text)


def test_cells_numbered_from_zero_do_not_match_cells_numbered_from_one(read):
    with pytest.raises(InputError, match="different starts"):
        read(pd.DataFrame(VALUES).to_csv(), ",cell_type\n1,B\n2,T\n3,B\n4,T\n", genes_in="rows")
