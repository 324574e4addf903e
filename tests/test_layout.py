"""Imports run one way, and the docs name what exists."""

import re

import speechbrain_asrperf
from tests.conftest import ROOT

ROWS = [
    {"errors", "files", "cache", "tables", "progress", "ranks", "simd", "pretrained"},
    {"audio", "language"},
    {"frontends", "distortion", "acoustics"},
    {"confusability"},
    {"estimation", "options"},
    {"tuning", "training", "report"},
    {"api"},
    {"cli"},
    {"__main__"},
]


def test_a_folder_imports_only_from_rows_above_it():
    package = ROOT / "speechbrain_asrperf"
    row = {name: number for number, names in enumerate(ROWS) for name in names}
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        home = path.relative_to(package).parts[0].removesuffix(".py")
        for used in set(re.findall(r"from speechbrain_asrperf\.(\w+)", path.read_text())) - {home}:
            assert row[used] < row[home] or row[home] == row[used] == 0, (path, used)


def test_every_public_name_loads_and_is_documented():
    reference = (ROOT / "docs" / "python.md").read_text()
    for name in speechbrain_asrperf.__all__:
        assert getattr(speechbrain_asrperf, name).__doc__ and f"`{name}" in reference, name
