"""The file around a saved model: strict JSON with a version and a checksum, replaced in one step."""

import hashlib
import json
import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from fastreg._base.parameterised import Parameterised
from fastreg._base.types import FilePath, Name
from fastreg._data.tables.columns import Label
from fastreg._results.codecs import (
    LABELS,
    NAME,
    distinct,
    fields_of,
    listed,
    optional,
    plain,
    record,
    require,
)
from fastreg._results.records import Fitted
from fastreg._results.saved_encoding import SAVED_ENCODING
from fastreg._results.saved_fit import saved_fits
from fastreg._results.saved_parameters import SAVED_PARAMETERS, Configured, configured

FORMAT = "fastreg"
VERSION = 2


class SavedGroups(NamedTuple):
    by: tuple[Name, ...]
    keys: Sequence[tuple[Label, ...]]
    failures: Sequence[str | None]  # for each key, None or the reason that it has no fit


_REASONS = listed(
    optional(plain(str, lambda saved: isinstance(saved, str), "a failure's reason is not text"))
)
_KEYS, _BY = distinct(listed(LABELS), "keys"), distinct(listed(NAME), "key columns")
_GROUPS = optional(record(SavedGroups, by=_BY, keys=_KEYS, failures=_REASONS))


def write_model(
    path: FilePath, estimator: Parameterised, fits: list[Fitted], groups: SavedGroups | None = None
) -> None:
    """Write the file that docs/format.md describes."""
    name = type(estimator).__name__
    if not type(estimator).__module__.startswith("fastreg."):
        raise TypeError(f"Only fastreg's own estimators can be saved, not the subclass {name}. Use pickle.")
    encodings = list(dict.fromkeys(fitted.info.encoding for fitted in fits))
    model = {"estimator": name, "parameters": SAVED_PARAMETERS.write(estimator.get_params(deep=False))}
    model |= {"encodings": listed(SAVED_ENCODING).write(encodings), "groups": _GROUPS.write(groups)}
    _write_file(model | {"fitted": saved_fits(encodings).write(fits)}, path)


def read_model(
    path: FilePath, kinds: Iterable[type[Configured]]
) -> tuple[Configured, list[Fitted], SavedGroups | None]:
    """The inverse of `write_model`. The estimator is unfitted, and is one of these kinds."""
    names = ("estimator", "parameters", "encodings", "fitted", "groups")
    name, parameters, encodings, fits, groups = fields_of(_read_file(path), *names)
    require(matching := [kind for kind in kinds if kind.__name__ == name], "the estimator is unknown")
    estimator = configured(matching[0], SAVED_PARAMETERS.read(parameters))
    return estimator, saved_fits(listed(SAVED_ENCODING).read(encodings)).read(fits), _GROUPS.read(groups)


def _write_file(model: dict[str, Any], path: FilePath) -> None:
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


def _read_file(path: FilePath) -> Any:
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
    """It did not record which pairs of labels occurred, so its models go on predicting every pair."""
    with suppress(KeyError, TypeError):  # the reader names what is damaged
        for encoding in model["encodings"]:
            for interaction in encoding["interactions"]:
                interaction["seen"] = None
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
