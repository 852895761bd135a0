"""The container, atomic writes, and exact numbers, manifolds and bundles as JSON."""

import io
import json
import pickle
import zipfile

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from sympy import I, Rational, pi, sqrt

import hymkit as hk
from hymkit.archive import VERSION, FormatError, StorageError, pack, unpack, write_atomically
from hymkit.saved_algebra import describe, number, read_number, read_source, source_document

DOCUMENT = {"x": [1, 0.1, "ψ", None], "matrix": np.arange(6).reshape(2, 3) * 1j, "odd": [np.inf, 2 + 1j]}


def assert_whole(found):
    assert found["x"] == DOCUMENT["x"] and found["odd"] == DOCUMENT["odd"]
    assert np.array_equal(found["matrix"], DOCUMENT["matrix"])


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def test_a_file_is_strict_json_and_arrays_that_numpy_alone_reads():
    data = pack(DOCUMENT)
    assert_whole(unpack(data, "it"))
    with np.load(io.BytesIO(data), allow_pickle=False) as file:
        document = json.loads(file["result.json"], parse_constant=pytest.fail)
        assert np.array_equal(file[document["matrix"]["array"]], DOCUMENT["matrix"])
    assert (document["format"], document["version"]) == ("hymkit", VERSION) and document["hymkit"]


def test_every_truncation_is_refused():
    data = pack(DOCUMENT)
    for length in range(len(data)):
        with pytest.raises(FormatError, match="run.hk is damaged or cut short"):
            unpack(data[:length], "run.hk")


def test_a_changed_byte_is_refused_or_changes_nothing():
    data, refused = pack(DOCUMENT), 0
    for place in range(len(data)):
        for mask in 1, 128:
            try:
                assert_whole(unpack(data[:place] + bytes([data[place] ^ mask]) + data[place + 1 :], "it"))
            except FormatError:
                refused += 1
    assert refused > len(data)


@pytest.mark.parametrize(
    "data", [b"text", pickle.dumps({}), zipped({"X_train.npy": ""}), zipped({"result.json": "[]"})]
)
def test_foreign_files_are_refused(data):
    with pytest.raises(FormatError, match="of another format"):
        unpack(data, "it")


def test_a_later_version_asks_for_an_upgrade():
    with pytest.raises(FormatError, match=f"has version {VERSION + 1}, from hymkit 9.0. Upgrade"):
        unpack(pack({"version": VERSION + 1, "hymkit": "9.0"}), "it")


def test_arrays_of_objects_are_not_unpickled():
    np.save(array := io.BytesIO(), np.array([{}]), allow_pickle=True)
    document = {"format": "hymkit", "version": 1, "a": {"array": "a.npy"}}
    with pytest.raises(FormatError, match="allow_pickle"):
        unpack(zipped({"result.json": json.dumps(document), "a.npy": array.getvalue()}), "it")


def test_a_write_replaces_the_file_behind_a_link_and_leaves_nothing_else(tmp_path):
    write_atomically(tmp_path / "new" / "file", "old")
    (tmp_path / "link").symlink_to(tmp_path / "new" / "file")
    write_atomically(tmp_path / "link", "ψ")
    assert [(path.name, path.read_bytes()) for path in (tmp_path / "new").iterdir()] == [
        ("file", "ψ".encode())
    ]


def test_loading_a_folder_names_its_results(tmp_path):
    (tmp_path / "metric.hk").touch()
    with pytest.raises(hk.InputError, match="is a folder.*metric.hk"):
        hk.load(tmp_path)


def test_the_system_s_refusals_name_the_file(tmp_path):
    with pytest.raises(StorageError, match="Could not read .*absent.hk"):
        hk.load(tmp_path / "absent.hk")
    (tmp_path / "folder").mkdir()
    with pytest.raises(StorageError, match="Could not write .*folder"):
        write_atomically(tmp_path / "folder", "")
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]


x = sympy.Symbol("x")
LEAVES = [
    *(I, pi, sympy.E, sqrt(7), sympy.exp(2 * pi * I / 5), (-1) ** Rational(1, 3), sympy.cos(pi / 7)),
    *(sympy.gamma(Rational(1, 3)), sympy.CRootOf(x**5 - x + 1, 0), sympy.AlgebraicNumber(sqrt(2), [1, 1])),
    *(sympy.Integral(sympy.exp(-(x**2)), (x, 0, 1)), sympy.Integer(10) ** 5000 / 3, 1 / (1 + sqrt(2))),
    *(sympy.Dummy("a"), sympy.Symbol("psi", positive=True), sympy.Symbol("E"), sympy.Symbol("exit()")),
]


@given(st.permutations(LEAVES), st.fractions())
def test_exact_numbers_come_back_equal(leaves, fraction):
    pairs = zip(leaves[::2], leaves[1::2], strict=False)
    value = sum(a * b**2 for a, b in pairs) + Rational(fraction) * leaves[-1]
    assert read_number(json.loads(json.dumps(number(value)))) == value


def test_reading_a_number_computes_nothing():
    tower = read_number(["Mul", "2", ["Pow", "10", ["Pow", "10", "1000"]], ["factorial", "10" * 20]])
    assert tower.count_ops() == 5
    for tree in "1 + 1", "1/0", ["sympify", "1"], ["oo"]:
        with pytest.raises((KeyError, ValueError)):
            read_number(tree)


def test_a_coefficient_that_would_not_load_is_refused():
    class sin(sympy.Function):
        def _eval_evalf(self, precision):
            return sympy.Float(2)

    with pytest.raises(FormatError, match="would not load"):
        number(sin(1))


def sources():
    P = hk.Ambient([1, 2], sympy.symbols("a b N S gamma"))
    (a, b), (u, v, w) = P.factors
    X = hk.CalabiYau(P, [a**2 * (u**3 + v**3 + w**3) + b**2 * (u**3 + sqrt(2) * I * v**3 - 0.1 * w**3)])
    V, quintic = hk.examples.su3_quintic(), hk.examples.fermat(5)
    span = hk.Bundle.from_sections(X, [[v, -u, 0], [w, 0, -u], [0, w, -v]], B=[(0, 0)] * 3, twist=(0, 1))
    extension = hk.Bundle.extension(X.O(2, -3), X.O(0, 0))
    yield from (X, hk.examples.x21(), hk.examples.dwork(5, sympy.Symbol("psi")).tangent_bundle)
    yield from (span, extension, span + X.O(1, 0), V.end, (V + quintic.O(0)).wedge(2))


def test_every_kind_of_manifold_and_bundle_comes_back():
    for source in sources():
        copy = read_source(json.loads(json.dumps(source_document(source))))
        assert type(copy) is type(source) and describe(copy) == describe(source)
        if type(source).__name__ in ("Subbundle", "Extension"):
            assert copy.charts() == source.charts()
        elif type(source).__name__ != "DirectSum":
            assert copy == source
    kinds = {describe(source)["bundle"]["kind"] for source in sources() if isinstance(source, hk.Bundle)}
    assert kinds == {"monad", "span", "extension", "direct sum", "tensor product", "exterior power"}
