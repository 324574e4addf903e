"""Build KenLM's Python module from its source release. All else is in pyproject.toml.

Pip cannot install kenlm 0.3.0 on Python 3.13 or later: the C++ that it ships for its binding came
from an older Cython. Here that is generated afresh. The module gets a name of its own, so that a
``kenlm`` which the user built is left alone. Depend on the package again once a release compiles.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

RELEASE = "0.3.0"
LIBRARY = "lm", "util", "util/double-conversion", "python"


class BuildKenlm(build_ext):
    def build_extension(self, ext: Extension) -> None:
        folder = Path(self.build_temp)
        download = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-build-isolation"]
        subprocess.run(
            [*download, "--no-binary=kenlm", f"kenlm=={RELEASE}", "-d", folder], check=True
        )
        root = folder / f"kenlm-{RELEASE}"
        shutil.unpack_archive(f"{root}.tar.gz", folder)

        files = sorted(file for part in LIBRARY for file in (root / part).glob("*.cc"))
        library = [str(file) for file in files if not file.stem.endswith(("main", "test"))]
        ext.sources = [str(root / "python" / "kenlm.pyx"), *library]
        ext.include_dirs = [str(root)]
        [generated] = cythonize([ext], force=True, include_path=[str(root / "python")])
        ext.sources = generated.sources
        self.force = True  # MAX_ORDER may have changed.
        super().build_extension(ext)


kenlm = Extension(
    "asrperf_kenlm",
    sources=[],
    language="c++",
    define_macros=[("NDEBUG", None), ("KENLM_MAX_ORDER", os.environ.get("MAX_ORDER", "6"))],
    extra_compile_args=["-O3", "-std=c++11"],
)
setup(ext_modules=[kenlm], cmdclass={"build_ext": BuildKenlm})
