"""Changing the settings of a running process."""

import json

from . import _workers
from ._library import library


class Change:
    """Settings that are in force. A `with` block takes them back at its end."""

    def __init__(self, toml: bytes) -> None:
        problem = library().blasoff_check(toml)
        if problem:
            raise ValueError(problem.decode(errors="replace"))
        self._number = library().blasoff_configure(toml)
        self._key = _workers.share("settings", toml.decode(), self._number)

    def undo(self) -> None:
        library().blasoff_undo(self._number)
        _workers.withdraw(self._key)

    def __enter__(self) -> "Change":
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()


def _as_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_toml(key)} = {_as_toml(item)}" for key, item in value.items()) + "}"
    # JSON's values are TOML's too, and every key takes its value as a string as well.
    return json.dumps("auto" if value is None else value, ensure_ascii=False, default=str)


def _as_toml_key(key: str) -> str:
    """A dot names a table's key, as in "lapack.threshold"."""
    return ".".join(_as_toml(part) for part in key.split(".", 1))


def configure(**keys: object) -> Change:
    """Puts config keys in force for the process and its workers, and installs blasoff. A dict stands for a table:

        blasoff.configure(threshold=1000, lapack={"mode": "cpu"})

    The BLASOFF_* variables are read again too. A bad key or value raises ValueError, and changes nothing.
    """
    return Change("".join(f"{_as_toml_key(key)} = {_as_toml(value)}\n" for key, value in keys.items()).encode())
