"""Builds the Cython kernels. Everything else about the package is in pyproject.toml."""

import os
import sys

from Cython.Build import cythonize
from setuptools import Extension, setup

checked = os.environ.get("FASTREG_CHECKED") == "1"
flags = [] if sys.platform == "win32" else ["-O3", "-fno-math-errno", "-g" if checked else "-g0"]

setup(
    ext_modules=cythonize(
        [Extension("*", ["fastreg/_kernels/*.pyx"], extra_compile_args=flags)],
        build_dir="build/checked" if checked else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": checked,
            "initializedcheck": checked,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
