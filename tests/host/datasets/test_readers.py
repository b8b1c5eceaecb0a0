import gzip
import io
import struct
import zipfile

import numpy as np
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unfading.host.datasets.readers import read_data
from unfading.host.settings.reading import Reading
from unfading.rtl.errors import UnfadingError

CSV = "a,flow rate,label\n-1.5,1234.25,café\n2,0.5,NA\n0.125,17,café\n"
X, Y = [[-1.5, 1234.25], [2, 0.5], [0.125, 17]], ["café", "NA", "café"]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def read(name, content, **reading):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_data(folder / name, reading=Reading(**reading))

    return read


def npz(**arrays):
    np.savez_compressed(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def idx(values):
    array = np.asarray(values, np.uint8)
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()


def huge_npz():
    header = {"descr": "<f8", "fortran_order": False, "shape": (1 << 40, 8)}
    with (
        zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive,
        archive.open("x.npy", "w") as file,
    ):
        np.lib.format.write_array_header_1_0(file, header)
    return buffer.getvalue()


SAME_TABLES = {
    "clean": CSV,
    "Excel": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old Mac": CSV.replace("\n", "\r"),
    "tabs": CSV.replace(",", "\t"),
    "semicolons": CSV.replace(",", ";"),
    "decimal commas": "sep=;\n" + CSV.replace(",", ";").replace(".", ","),
    "spaces": CSV.replace(",", " , "),
    "title": "Week 1,,\n\n" + CSV,
    "empty rows": CSV.replace("NA\n", "NA\n,,\n\n") + "\n\n",
    "trailing commas": CSV.replace("\n", ",\n"),
    "decomposed accent": CSV.replace("é", "e\u0301", 1),
    "row numbers": pandas.read_csv(io.StringIO(CSV), keep_default_na=False).to_csv(),
}


@pytest.mark.parametrize("form", SAME_TABLES)
def test_ordinary_tables_read_alike(read, form):
    data = read("t.csv", SAME_TABLES[form])
    assert (data.x.tolist(), data.y.tolist(), data.columns) == (X, Y, ("a", "flow rate"))


BAD_FILES = [
    ("t.csv", CSV.replace("0.5", "NaN"), "'flow rate' in line 3 is 'NaN'"),
    ("t.csv", "Title\n" + CSV.replace("0.5", ""), "'flow rate' in line 4 is empty"),
    ("t.csv", CSV.replace("1234.25", '"1,234"'), "'1,234'.*thousands"),
    ("t.csv", "a;label\n1.200;u\n7;v\n", "decimals or thousands"),
    ("t.csv", CSV[:-7], "'label' in line 4 is empty"),
    ("t.csv", CSV + "1,2,u,3\n", "not a table"),
    ("t.csv", "a,label\n0,1,u\n1,2,v\n", "longer than its header"),
    ("t.csv", CSV + "1,2,Total\n", "a total"),
    ("t.csv", CSV.replace("label", "kind"), "--set label=NAME"),
    ("t.csv", "x,y,kind\n1,2,u\n", "may be a coordinate"),
    ("t.csv", CSV.replace("flow rate", "a"), "two columns called 'a'"),
    ("t.csv", CSV.encode("cp1252"), "not UTF-8"),
    ("t.csv", "a,label\n", "no rows"),
    ("t.csv", "1.5,0,0\n2,3,1\n", "no header"),
    ("t.csv", "", "is empty"),
    ("t.csv.gz", "<!DOCTYPE html><p>Log in", "web page"),
    ("t.csv.gz", gzip.compress(CSV.encode())[:-9], "truncated"),
    ("t.npz", npz(x=X, y=Y)[:-30], "truncated"),
    ("t.npz", npz(x=X, y=Y[:2]), r"3 samples but y has shape \(2,\)"),
    ("t.npz", npz(x=[[1, np.nan]], y=[1]), r"x\[0, 1\] is nan"),
    ("t.npz", npz(x=X, y=[1, np.nan, 2]), r"y\[1\] is missing"),
    ("t.npz", npz(x=X, y=np.array(Y, object)), "could run code"),
    ("t.npz", npz(a=X, b=Y), "no 'x', only 'a', 'b'"),
    ("t.npz", huge_npz(), "limit of 4 GiB"),
    ("t.doc", "", "no known kind"),
    ("t.xlsx", "", "no workbook"),
    ("t.parquet", "PAR1", "truncated"),
    ("t.mat", "MATLAB", "not MATLAB's"),
    ("t.jsonl", '{"a": 1}\n{"a": }', "not JSON in line 2"),
    ("t.json", '[{"a": 1, "label": "u"}, {"a": [2], "label": "v"}]', "'a' in row 2 is '.2.'"),
    ("t.json", "[[1, 2], [3]]", "differ in length"),
    ("t.csv", "day,a,label\n2025-01-01,1,u\nTotal,1,\n", "a total"),
    ("t.arff", CSV, "not ARFF"),
    ("t.ts", "@data", "holds no series"),
    ("t.pkl", "", "could run code"),
    ("t.csv", CSV.encode("utf-16"), "encoding=utf-16"),
    ("t.csv", "a,label\n1,u\n".encode("utf-16-le"), "is not UTF-8"),
    ("t.csv", CSV.replace("NA", "x" * 20_000), "20,000 characters, over the limit of 1,000"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BAD_FILES, ids=[f[2] for f in BAD_FILES])
def test_a_bad_file_is_refused_with_its_cause(read, name, content, cause):
    with pytest.raises(UnfadingError, match=cause):
        read(name, content)


def test_named_columns(read):
    data = read(
        "t.csv", "who,Kind,v,note\nann,1.0,5,hi\n", label="kind", group="who", ignore="note"
    )
    assert (data.x.tolist(), data.y.tolist(), data.keys.tolist()) == ([[5]], ["1"], ["ann"])


def test_keras_style_arrays(read):
    images, one_hot = np.arange(12, dtype=np.uint8).reshape(3, 2, 2), np.eye(3)
    content = npz(x_train=images[:2], y_train=one_hot[:2], x_test=images[2:], y_test=[[7]])
    data = read("t.npz", content)
    assert np.array_equal(data.x, images[..., None])
    assert (data.y.tolist(), data.is_test.tolist()) == (["0", "1", "7"], [False, False, True])


def test_a_plain_x_beside_a_test_set_is_the_training_set(read):
    data = read("t.npz", npz(x=X[:2], y=Y[:2], x_test=X[2:], y_test=Y[2:]))
    assert (data.x.tolist(), data.y.tolist(), data.is_test.tolist()) == (X, Y, [False, False, True])


def test_an_unlabelled_tables_first_sample_is_not_taken_for_its_header(tmp_path):
    np.savetxt(path := tmp_path / "new.csv", X, delimiter=",")
    assert read_data(path, reading=Reading(), labelled=False).x.tolist() == X
    pandas.DataFrame(X).to_csv(path)
    assert read_data(path, reading=Reading(), labelled=False).x.tolist() == X


def test_a_folder_named_like_an_idx_file_is_passed_over(tmp_path):
    (tmp_path / "train-images-idx3-ubyte").mkdir()
    (tmp_path / "train-images.idx3-ubyte").write_bytes(idx(np.ones((2, 2, 2))))
    (tmp_path / "train-labels.idx1-ubyte").write_bytes(idx([4, 2]))
    assert read_data(tmp_path, reading=Reading()).y.tolist() == ["4", "2"]


def test_idx_files_in_a_torchvision_folder(tmp_path):
    (raw := tmp_path / "Letters/raw").mkdir(parents=True)
    for part, labels in ("train", [26, 1]), ("test", [5]):
        images = gzip.compress(idx(np.full((len(labels), 2, 3), 9)))
        (raw / f"letters-{part}-images-idx3-ubyte.gz").write_bytes(images)
        (raw / f"letters-{part}-labels.idx1-ubyte").write_bytes(idx(labels))
    data = read_data(tmp_path, reading=Reading())
    assert (data.x.shape, data.y.tolist()) == ((3, 2, 3, 1), ["26", "1", "5"])
    assert data.is_test.tolist() == [False, False, True]


@seeded
@given(
    st.lists(
        st.tuples(st.floats(-1e9, 1e9), st.integers(-999, 999), st.text('ab,;"é\t=')), min_size=1
    ),
    st.sampled_from([(",", "."), (";", ","), ("\t", ".")]),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
)
def test_whatever_pandas_writes_reads_back(read, rows, marks, line_end, index):
    frame = pandas.DataFrame([(u, v, f"({w})") for u, v, w in rows], columns=["u", "v", "label"])
    text = frame.to_csv(sep=marks[0], decimal=marks[1], lineterminator=line_end, index=index)
    data = read("t.csv", text, decimal=marks[1])
    np.testing.assert_allclose(data.x, frame[["u", "v"]], rtol=1e-11, atol=1e-300)
    assert data.y.tolist() == frame["label"].tolist()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", CSV.encode()),
        ("t.csv.gz", gzip.compress(CSV.encode(), mtime=0)),
        ("t.npz", npz(x=X, y=Y)),
    ],
    ids=["csv", "gz", "npz"],
)
@seeded
@given(st.floats(0, 1), st.integers(0, 9), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused_and_never_crashes(read, name, content, at, cut, added):
    start = int(at * len(content))
    try:
        data = read(name, content[:start] + added + content[start + cut :])
    except UnfadingError as error:
        assert name in str(error)
    else:
        assert len(data.x) == len(data.y) and np.isfinite(data.x).all()
        if name != "t.csv":  # The others have checksums.
            assert (data.x.tolist(), data.y.tolist()) == (X, Y)


def test_emnists_images_are_turned_upright(tmp_path):
    (tmp_path / "emnist-digits-train-images-idx3-ubyte").write_bytes(idx([[[1, 3], [2, 4]]]))
    (tmp_path / "emnist-digits-train-labels-idx1-ubyte").write_bytes(idx([7]))
    assert read_data(tmp_path, reading=Reading()).x.ravel().tolist() == [1, 2, 3, 4]
    assert read_data(tmp_path, reading=Reading(transposed=False)).x.ravel().tolist() == [1, 3, 2, 4]
