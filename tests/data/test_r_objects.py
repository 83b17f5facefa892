import subprocess

import numpy as np
import pandas as pd
import pytest

from harness.data.r_objects import read_r
from harness.errors import InputError
from harness.numerics.matrices import as_dense

pytestmark = pytest.mark.r

SCRIPT = r"""
library(Matrix)
base <- matrix(c(1L, 0L, 0L, 2L, 3L, 0L), 2, dimnames = list(c("g1", "g2"), c("a", "b", "c")))
column <- Matrix(base * 1, sparse = TRUE)
row <- as(column, "RsparseMatrix")
triplet <- as(column, "TsparseMatrix")
dense <- Matrix(base * 1, sparse = FALSE)
unnamed <- unname(base)
symmetric <- Matrix(c(1, 2, 2, 0), 2, sparse = TRUE)
table <- data.frame(type = factor(c("b", NA, "a"), c("b", "a")), n = c(1L, NA, 3L))
table$text <- c("\u03b2", NA, "x")
table$nested <- diag(3)
named <- data.frame(n = 1:2, row.names = c("a", "b"))
latin <- iconv("caf\u00e9", "UTF-8", "latin1")
scope <- new.env(); scope$value <- 7; delayedAssign("promise", 1 + 1, assign.env = scope)
invisible(scope$promise)
setClass("Holder", representation(full = "list", empty = "ANY"))
holder <- new("Holder", full = list(a = 1, 2), empty = NULL)
save(list = ls(), file = commandArgs(TRUE))
"""


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("r")
    (folder / "make.R").write_text(SCRIPT)
    subprocess.run(["Rscript", "make.R", "objects.rda"], cwd=folder, check=True)
    return read_r(folder / "objects.rda")


@pytest.mark.parametrize("name", ["base", "column", "row", "triplet", "dense"])
def test_matrix_layouts_agree(workspace, name):
    matrix = workspace[name].matrix()
    assert as_dense(matrix.values).tolist() == [[1, 0, 3], [0, 2, 0]]
    assert (matrix.rows, matrix.columns) == (["g1", "g2"], ["a", "b", "c"])


def test_matrix_without_names(workspace):
    matrix = workspace["unnamed"].matrix()
    assert (matrix.rows, matrix.columns) == (None, None)


def test_half_stored_matrix_is_refused_rather_than_misread(workspace):
    with pytest.raises(InputError, match="found an R dsCMatrix object"):
        workspace["symmetric"].matrix()


def test_frame_keeps_levels_and_missing_values(workspace):
    columns = {
        "type": pd.Categorical(["b", None, "a"], ["b", "a"]),
        "n": [1, np.nan, 3],
        "text": ["β", None, "x"],
    }
    pd.testing.assert_frame_equal(workspace["table"].frame(), pd.DataFrame(columns))
    assert list(workspace["named"].frame().index) == ["a", "b"]


def test_text_is_decoded_as_marked(workspace):
    assert workspace["latin"].strings() == ["café"]


def test_navigation_passes_promises_and_empty_slots(workspace):
    assert workspace["scope"]["value"].vector() == [7]
    assert workspace["holder"]["full"][1].vector() == [2]
    assert "empty" not in workspace["holder"]


def test_absent_element_lists_those_present(workspace):
    with pytest.raises(InputError, match=r"has no 'counts'\. It holds: a\."):
        workspace["holder"]["full"]["counts"]
