"""The BLAS and OpenMP libraries that this process has loaded."""

import os
from typing import Any

# Importing threadpoolctl sets this variable, which hides a clash between two OpenMP runtimes.
_WAS_SET = "KMP_DUPLICATE_LIB_OK" in os.environ

from threadpoolctl import ThreadpoolController  # noqa: E402

if not _WAS_SET:
    os.environ.pop("KMP_DUPLICATE_LIB_OK", None)


def loaded_libraries() -> list[Any]:
    """threadpoolctl's controller for each."""
    return ThreadpoolController().lib_controllers
