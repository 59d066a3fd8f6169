"""Builds the Cython kernels. Everything else about the package is in pyproject.toml."""

import os
import sys

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildBesideSources(build_ext):
    """Python started in a checkout imports the checkout, so that needs the compiled kernels too."""

    def run(self):
        super().run()
        self.copy_extensions_to_source()


checked = os.environ.get("FASTREG_CHECKED") == "1"
optimisation = ["-O1", "-g"] if checked else ["-O3", "-g0"]
flags = [] if sys.platform == "win32" else [*optimisation, "-fno-math-errno"]

setup(
    ext_modules=cythonize(
        [Extension("*", ["fastreg/*/*.pyx"], extra_compile_args=flags)],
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
    cmdclass={"build_ext": BuildBesideSources},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
