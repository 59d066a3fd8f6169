"""The file around a saved model: strict JSON with a version and a checksum, replaced in one step."""

import hashlib
import json
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any

from fastreg._base.types import FilePath
from fastreg._results.codecs import fields_of, require

FORMAT = "fastreg"
VERSION = 2


def write_file(model: dict[str, Any], path: FilePath) -> None:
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


def read_file(path: FilePath) -> Any:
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
    require(type(version) is int and version >= 1, "its format version is unknown")
    _, _, checksum, model = fields_of(saved, "format", "version", "sha256", "model")
    if checksum != _checksum(_canonical(model)):
        raise ValueError(
            "It was changed after saving, as its checksum shows. A formatter that rewrites numbers, as jq "
            "can, changes it too. Use the file as it was saved."
        )
    return _from_version_1(model) if version == 1 else model


def _from_version_1(model: Any) -> Any:
    """Its models go on predicting every pair of labels, and scaling dummies by their own spread."""
    with suppress(AttributeError, KeyError, TypeError):  # the reader names what is damaged
        for encoding in model["encodings"]:
            encoding["absorbed"] = []
            for interaction in encoding["interactions"]:
                interaction["seen"] = None
        fits = [fit for fitted in model["fitted"] for fit in fitted["fits"]]
        for fit in fits:
            fit |= {"absorbed": None, "clustered": None}
        penalties = [fit["penalty"] for fit in fits if fit["penalty"]]
        paths = [fit["search"]["path"]["parameters"] for fit in fits if fit["search"]]
        for settings in model["parameters"], *penalties, *paths:
            if settings.get("standardize") is True:
                settings["standardize"] = "all"
    return model


def _canonical(model: Any) -> str:
    """One spelling for equal values, so that the checksum does not depend on spaces or line endings."""
    return json.dumps(model, allow_nan=False, sort_keys=True, separators=(",", ":"))


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _replace(destination: Path, content: bytes) -> None:
    """The new file takes the owner and permissions of the one that it replaces, if there is one."""
    earlier = destination.stat() if destination.exists() else None
    mode = 0o666 if earlier is None else stat.S_IMODE(earlier.st_mode)
    temporary = destination.with_name(f".fastreg-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            if earlier is not None and os.name == "posix":
                _copy_access(earlier, file.fileno())
            os.fsync(file.fileno())
        os.replace(temporary, destination)
    finally:
        temporary.unlink(missing_ok=True)


def _copy_access(earlier: os.stat_result, descriptor: int) -> None:
    # One at a time, because only root may give a file away, but any member of a group may keep the group.
    for owner, group in (-1, earlier.st_gid), (earlier.st_uid, -1):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    os.fchmod(descriptor, stat.S_IMODE(earlier.st_mode))  # with the bits that the umask took
