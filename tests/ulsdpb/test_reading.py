import numpy as np
import pytest

from basketry import BasketryError
from basketry.readers.formats.ulsdpb import read_covariates, read_grid, read_purchases

Y = "0,0,1\n0,0,1\n0,1,0\n1,2,2\n"


def read(folder, **files):
    for name, text in ({"y": Y} | files).items():
        (folder / f"{name}.csv").write_text(text)
    purchases = read_purchases(folder)
    return purchases, *(grid.values for grid in read_covariates(folder, purchases))


def test_a_repeated_line_is_another_purchase_and_one_column_stays_a_column(tmp_path):
    purchases, x, w = read(tmp_path, x="1\n2\n3e2", w="-0.5\n7\n")
    assert purchases.rows().tolist() == [[0, 0, 1], [0, 0, 1], [0, 1, 0], [1, 2, 2]]
    assert (purchases.customer_start.tolist(), purchases.basket_start.tolist()) == ([0, 2, 3], [0, 2, 3, 4])
    assert (x.tolist(), w.tolist()) == ([[1], [2], [300]], [[-0.5], [7]])


@pytest.mark.parametrize("files", [{}, {"x": "", "w": "\n\n"}])
def test_missing_or_empty_covariates_have_no_columns(tmp_path, files):
    _, x, w = read(tmp_path, **files)
    assert (x.shape, w.shape) == ((3, 0), (2, 0))


def test_a_name_in_capitals_is_not_taken_for_missing(tmp_path):
    (tmp_path / "W.CSV").write_text("1\n2\n")
    assert read(tmp_path)[2].tolist() == [[1], [2]]


@pytest.mark.parametrize(
    "text",
    [
        "1,-2.5\r\n\r\n3,4\r\n,\r\n",
        "\ufeffA title\n\nage,income\n1, -2.5\n3, 4",
        "# a b\n1.000e+00 -2.500e+00\n3.000e+00   4.000e+00\n",
        "1;-2,5;\n3;4;\n",
        "1\t−2.5\r3\t4\r",
        '"1","-2,5"\n"3","4"\n',
        ",0,1\n0,1,-2.5\n1,3,4\n",
        '"","V1","V2"\n"1",1,-2.5\n"2",3,4\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_other_spellings_give_the_same_numbers(tmp_path, text, encoding):
    (tmp_path / "x.csv").write_bytes(text.encode(encoding))
    assert read_grid(tmp_path / "x.csv").values.tolist() == [[1, -2.5], [3, 4]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("y", "0,0,0\n1,1,0\n0,2,0\n", "Line 3 of y.csv has customer_id 0 after 1: sort"),
        ("y", "c,b,p\n\n0,0,0\n0,1,0\n0,0,0\n", "Line 5 of y.csv has basket_id 0 after 1: sort"),
        ("y", "0,0,0\n0,2,0\n0,1,0\n", "Line 3 of y.csv has basket_id 1 after 2: sort"),
        ("y", "1,1,1\n", "Line 1 of y.csv has customer_id 1, which skips 0"),
        ("y", "0,0,0\n0,2,0\n", "Line 2 of y.csv has basket_id 2, which skips 1"),
        ("y", "0,0,0\n1,0,0\n", "Line 2 of y.csv gives basket_id 0 to a second customer"),
        ("y", "0,0,0\n0,0,99999999999\n", "Line 2 of y.csv has product_id 99999999999, but no line has product_id 1"),
        ("y", "0,0,0\n0,0,0.5\n", "Line 2 of y.csv has 0.5 in column 3, which is no id"),
        ("y", "0,0,-1\n", "Line 1 of y.csv has -1 in column 3, which is no id"),
        ("y", "0,0,0,1\n", "Line 1 of y.csv has 4 numbers"),
        ("y", "a,b,0\n0,0,0\n", "Line 1 of y.csv has 'a' in column 1"),
        ("y", "#N/A,0,0\n0,0,0\n", "Line 1 of y.csv has '#N/A' in column 1"),
        ("y", "", "y.csv holds no purchases"),
        ("x", "1,2\n3,nan\n5,6\n", "Line 2 of x.csv has 'nan' in column 2"),
        ("x", "NA\n1\n2\n", "Line 1 of x.csv has 'NA' in column 1"),
        ("x", "1,2\n3,\n5,6\n", "Line 2 of x.csv has nothing in column 2"),
        ("x", "a,b\n1,\n3,\n5,\n", "Line 2 of x.csv has nothing in column 2"),
        ("x", "1,2\n3\n5,6\n", "Line 2 of x.csv has 1 number where most lines have 2"),
        ("x", "1,2\n3,4\n5,6,7\n", "Line 3 of x.csv has 3 numbers where most lines have 2"),
        ("x", "1\n\n3\n", "x.csv ends at line 3 after 2 rows, but y.csv has 3 baskets"),
        ("w", "1\n2\n3\n", "Line 3 of w.csv is past the end, as y.csv has 2 customers"),
        ("w", "1;1.234\n2;5\n", "Line 1 of w.csv has '1.234' in column 2, whose mark may"),
        ("w", "1\t1,234\n2\t0.5\n", "whose mark may"),
    ],
)
def test_a_broken_rule_is_named_with_its_file_and_line(tmp_path, name, text, message):
    with pytest.raises(BasketryError) as refusal:
        read(tmp_path, **{name: text})
    assert message in str(refusal.value)


def test_no_digit_is_lost(tmp_path):
    values = np.random.default_rng(0).normal(size=(50, 3)) * [1e-12, 1, 1e12]
    for separator in ",;":
        np.savetxt(tmp_path / "x.csv", values, delimiter=separator)
        np.testing.assert_array_equal(read_grid(tmp_path / "x.csv").values, values)
