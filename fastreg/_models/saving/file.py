"""The file around a saved model: strict JSON with a version and a checksum, replaced in one step."""

import hashlib
import json
import os
import stat
from pathlib import Path
from typing import Any

from fastreg._data.saved_encoding import fields_of, require

FORMAT = "fastreg"
VERSION = 1


def write_file(model: dict[str, Any], path: str | os.PathLike[str]) -> None:
    text = _canonical(model)
    header = json.dumps({"format": FORMAT, "version": VERSION, "sha256": _checksum(text)})
    # Resolved, so that a symbolic link stays a link and the file behind it changes.
    destination = Path(path).resolve()
    if destination.exists() and not destination.is_file():
        raise OSError(f"Cannot save to {os.fspath(path)!r}, which is not a regular file.")
    try:
        _replace(destination, f'{header[:-1]},\n"model": {text}}}\n'.encode())
    except OSError as error:
        error.filename = os.fspath(path)  # not the temporary file's name
        raise


def read_file(path: str | os.PathLike[str]) -> Any:
    with Path(path).open("rb") as file:
        # A table or a pickle given by mistake may be huge, and need not be read.
        if b"{" not in file.peek(64)[:64]:
            raise ValueError("It is empty, or is not a model that fastreg saved.")
        try:
            saved = json.load(file)
        except ValueError as error:
            raise ValueError(f"It is cut short, damaged or not JSON ({error}).") from None
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise ValueError("It is not a model that fastreg saved.")
    version = saved.get("version")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"It has format version {version}, and this release reads up to {VERSION}. Upgrade fastreg."
        )
    require(type(version) is int and version == VERSION, "its format version is unknown")
    _, _, checksum, model = fields_of(saved, "format", "version", "sha256", "model")
    require(checksum == _checksum(_canonical(model)), "it was changed after saving, as its checksum shows")
    return model


def _canonical(model: Any) -> str:
    """One spelling for equal values, so that the checksum survives re-indenting and new line endings."""
    return json.dumps(model, allow_nan=False, sort_keys=True, separators=(",", ":"))


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _replace(destination: Path, content: bytes) -> None:
    """The new file takes the permissions of the one that it replaces, or else those of any new file."""
    earlier_mode = stat.S_IMODE(destination.stat().st_mode) if destination.exists() else None
    mode = 0o666 if earlier_mode is None else earlier_mode
    temporary = destination.with_name(f".fastreg-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if earlier_mode is not None:
            temporary.chmod(earlier_mode)  # with the bits that the umask took
        os.replace(temporary, destination)
    finally:
        temporary.unlink(missing_ok=True)
