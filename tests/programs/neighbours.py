"""Programs that share a machine or a process with blasoff.

Usage: python3 neighbours.py SCENARIO [ARGUMENT...]. Each scenario prints what its test looks at.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable

import numpy as np


def product(order: int = 200) -> None:
    ones = np.ones((order, order))
    assert (ones @ (ones + 1) == 2 * order).all()


def solve(order: int = 200) -> None:
    matrix = np.eye(order) * order + 1
    assert abs(np.linalg.solve(matrix, matrix.sum(axis=1)) - 1).max() < 1e-10


def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def held() -> list[int]:
    """What blasoff holds of the device."""
    return [driver().cudasim_counter(name) for name in (b"device_bytes", b"pinned_bytes", b"live_handles")]


def in_child(work: Callable[[], int]) -> int:
    if os.fork() == 0:
        os._exit(work())
    return os.waitstatus_to_exitcode(os.wait()[1])


def returns_after(variable: str, value: str, work: str) -> None:
    """Another process holds the device for the first 40 calls, and has left by the last."""
    call = {"product": product, "solve": solve}[work]
    if work == "solve":
        product()
    os.environ[variable] = value
    for _ in range(40):
        call()
    del os.environ[variable]
    time.sleep(2.1 if work == "product" else 0)
    call()


def idles() -> None:
    product()
    assert all(held())
    start = time.monotonic()
    while any(held()):
        assert time.monotonic() - start < 10
        time.sleep(0.05)
    product()


def turns_off() -> None:
    product()
    assert all(held())
    change = ctypes.CDLL(None).blasoff_configure(b'mode = "cpu"')
    print(*held())
    ctypes.CDLL(None).blasoff_undo(change)
    product()


def frees_beside_long_work() -> None:
    """One call frees its memory, and so waits for the program's slow upload. Prints whether another passes it."""
    cuda, context, stream, host = driver(), ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    device, size = ctypes.c_uint64(), ctypes.c_size_t(1 << 10)
    product(40)
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxPushCurrent_v2(context) == cuda.cuMemAlloc_v2(ctypes.byref(device), size) == 0
    assert cuda.cuMemHostAlloc(ctypes.byref(host), size, 0) == 0
    # A stream keeps the rate that was set when it was made, so only this one is slow.
    os.environ["CUDASIM_LINK_RATE"] = "500"
    assert cuda.cuStreamCreate(ctypes.byref(stream), 1) == 0
    del os.environ["CUDASIM_LINK_RATE"]
    assert cuda.cuMemcpyDtoHAsync_v2(host, device, size, stream) == 0
    large = threading.Thread(target=product, args=(300,))
    large.start()
    while not cuda.cudasim_counter(b"frees_that_wait"):
        time.sleep(0.01)
    kernels = cuda.cudasim_counter(b"kernels")
    small = threading.Thread(target=product, args=(40,))
    small.start()
    while cuda.cudasim_counter(b"kernels") == kernels:
        time.sleep(0.01)
    not_ready = 600
    print(cuda.cuStreamQuery(stream) == not_ready)
    large.join()
    small.join()
    cuda.cuCtxPopCurrent_v2(None)


def works_until_told() -> None:
    product()
    print(flush=True)
    sys.stdin.read()


def pool(count: str) -> None:
    """Each worker is still alive when the next makes its call."""
    workers = []
    for _ in range(int(count)):
        command = [sys.executable, __file__, "works_until_told"]
        worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert worker.stdout is not None
        worker.stdout.readline()
        workers.append(worker)
    for worker in workers:
        worker.communicate()
        assert worker.returncode == 0


def is_stopped() -> None:
    """The process is stopped in the middle of a solve, for longer than the timeout."""
    solve(4)
    commands = f"sleep 0.1; kill -{signal.SIGSTOP} {os.getpid()}; sleep 1.5; kill -{signal.SIGCONT} {os.getpid()}"
    with subprocess.Popen(["sh", "-c", commands]):
        solve()
    solve(4)


def forks_workers(preparation: str) -> None:
    """Prints what cuInit gives in a child that is forked after a large product."""
    if preparation != "nothing":
        cuda = driver()
    if preparation == "multiprocessing":
        import multiprocessing.connection  # noqa: F401
    if preparation == "earlier_fork":
        product(2)
        in_child(lambda: 0)
    if preparation == "address":
        start = cuda.cuInit
    if preparation == "own_start":
        cuda.cuInit(0)
    product()
    print(in_child(lambda: start(0) if preparation == "address" else driver().cuInit(0)))


def hides_devices_late() -> None:
    product()
    os.environ["CUDA_VISIBLE_DEVICES"] = "1"
    driver().cuInit(0)
    product()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
