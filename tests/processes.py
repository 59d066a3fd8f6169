"""Runs code in a Python of its own, for whatever concerns a whole process."""

import subprocess
import sys
import textwrap


def python_command(*parts):
    return [sys.executable, "-u", "-c", "\n".join(map(textwrap.dedent, parts))]


def run_python(*parts, **options):
    """The finished process, which must have succeeded."""
    process = subprocess.run(python_command(*parts), capture_output=True, text=True, timeout=120, **options)
    assert process.returncode == 0, process.stderr
    return process
