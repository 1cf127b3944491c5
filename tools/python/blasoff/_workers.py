"""Carrying blasoff, its settings and its profiles into the workers of multiprocessing and joblib.

Nothing goes into the environment, so no other child program changes. multiprocessing copies a dict from each process
to its workers, and an object in that dict installs blasoff as it is unpickled. A pool outlives a `with` block or a
notebook's cell, so a parent keeps what is in force in a file, and tells its workers to read that again when it changes.
"""

import contextlib
import fcntl
import json
import multiprocessing
import multiprocessing.util
import os
import socket
import tempfile
import threading
import time
import uuid
from typing import IO, Any, Dict, List, Optional, Tuple

from ._library import library

# A kind, which is "settings" or "profile", and a TOML text or a place from `place_of`.
_Item = Tuple[str, Any]
# A worker that holds the GIL for longer than this takes the change when it can.
_PATIENCE_SECONDS = 1.0


def place_of(file: IO[bytes]) -> Tuple[str, int]:
    """How another process finds a file that has no name. The inode tells if the descriptor has been used again."""
    return f"/proc/{os.getpid()}/fd/{file.fileno()}", os.fstat(file.fileno()).st_ino


def _open_place(place: Tuple[str, int]) -> IO[bytes]:
    path, inode = place
    file = open(path, "rb")  # noqa: SIM115
    if os.fstat(file.fileno()).st_ino != inode:
        file.close()
        raise FileNotFoundError(path)
    return file


def _address_of(pid: Optional[int]) -> str:
    return f"\0blasoff-worker-{os.stat('/proc/self/ns/pid').st_ino}-{pid}"


class _Process:
    """What is in force in this process: its own changes and profiles, and those of its parent."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self.lock = threading.RLock()
        self.items: Dict[str, _Item] = {}
        self.numbers: Dict[str, int] = {}  # The library's number for each item.
        self.inherited: Dict[str, Optional[IO[bytes]]] = {}  # The parent's items, each with its profile's file.
        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.place = place_of(self.file)
        self.write()

    def write(self) -> None:
        fcntl.lockf(self.file, fcntl.LOCK_EX)
        self.file.truncate(0)
        os.pwrite(self.file.fileno(), json.dumps(list(self.items.items())).encode(), 0)
        fcntl.lockf(self.file, fcntl.LOCK_UN)

    def publish(self) -> None:
        """Returns once the workers have taken the change."""
        self.write()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with contextlib.ExitStack() as stack:
            told: List[socket.socket] = []
            for worker in multiprocessing.active_children():
                connection = stack.enter_context(socket.socket(socket.AF_UNIX))
                connection.setblocking(False)
                # One that does not listen yet reads the file once it does.
                if connection.connect_ex(_address_of(worker.pid)) == 0:
                    told.append(connection)
            for connection in told:
                connection.settimeout(max(0.001, deadline - time.monotonic()))
                with contextlib.suppress(OSError):
                    connection.recv(1)

    def take(self, key: str, item: _Item) -> None:
        kind, value = item
        file = _open_place(value) if kind == "profile" else None
        if file:
            self.numbers[key] = library().blasoff_begin_profile(b"/proc/self/fd/%d" % file.fileno())
        else:
            self.numbers[key] = library().blasoff_configure(value.encode())
        self.inherited[key] = file
        self.items[key] = item

    def drop(self, key: str) -> None:
        file = self.inherited.pop(key)
        number = self.numbers.pop(key)
        del self.items[key]
        if file:
            library().blasoff_end_profile(number)
            file.close()
        else:
            library().blasoff_undo(number)

    def follow(self, parents_file: IO[bytes]) -> None:
        with self.lock:
            fcntl.lockf(parents_file, fcntl.LOCK_SH)
            text = os.pread(parents_file.fileno(), os.fstat(parents_file.fileno()).st_size, 0)
            fcntl.lockf(parents_file, fcntl.LOCK_UN)
            wanted = dict(json.loads(text))
            for key in [key for key in self.inherited if key not in wanted]:
                self.drop(key)
            for key in [key for key in wanted if key not in self.items]:
                # A profile may have ended since the file was written.
                with contextlib.suppress(OSError):
                    self.take(key, wanted[key])
            self.publish()

    def listen(self, listener: socket.socket, parents_file: IO[bytes]) -> None:
        # A connection carries no data, so another user who makes one changes nothing.
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0]:
                    self.follow(parents_file)


_process: Optional[_Process] = None


def _this_process() -> _Process:
    global _process
    if _process is None or _process.pid != os.getpid():
        _process = _Process()
    return _process


def _become_worker(parents_place: Tuple[str, int]) -> "_Inheritance":
    # A worker must do its task even where it cannot reach its parent.
    with contextlib.suppress(OSError):
        install()
        process = _this_process()
        parents_file = _open_place(parents_place)
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(_address_of(os.getpid()))
        listener.listen(64)
        process.follow(parents_file)
        threading.Thread(target=process.listen, args=(listener, parents_file), name="blasoff", daemon=True).start()
    return _inheritance


class _Inheritance:
    def __reduce__(self) -> Tuple[Any, ...]:
        return _become_worker, (_this_process().place,)

    def after_fork(self) -> None:
        """The library has ended the parent's profiles here. Its settings are taken back, and then taken anew."""
        parent = _process
        if parent is None or parent.pid == os.getpid():
            return
        for key, (kind, _) in parent.items.items():
            if kind == "settings":
                library().blasoff_undo(parent.numbers[key])
        _become_worker(parent.place)


_inheritance = _Inheritance()
multiprocessing.util.register_after_fork(_inheritance, _Inheritance.after_fork)


def install() -> None:
    """Offloads the large calls of this process from now on, and of the workers that multiprocessing and joblib start.

    It works before or after `import numpy`, and lasts.
    """
    library()
    _this_process()
    multiprocessing.current_process()._config["blasoff"] = _inheritance  # type: ignore[attr-defined]


def share(kind: str, value: object, number: int) -> str:
    """Puts settings or a profile in force in the workers too. Gives a key for `withdraw`."""
    install()
    process = _this_process()
    key = uuid.uuid4().hex
    with process.lock:
        process.items[key] = (kind, value)
        process.numbers[key] = number
        process.publish()
    return key


def withdraw(key: str) -> None:
    process = _this_process()
    with process.lock:
        process.numbers.pop(key, None)
        if process.items.pop(key, None):
            process.publish()
