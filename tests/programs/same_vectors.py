"""The vectors of a call are the same, but for rounding, whatever else happens in the process.

Usage: python3 same_vectors.py SEED STEP. It must run under blasoff on cudasim, with settings under which the cost
model offloads its matrices. Each circumstance has a process of its own. A fault strikes every STEP-th CUDA call.
"""

import ctypes
import os
import pickle
import sys
import threading
from collections.abc import Callable

import numpy as np
import scipy.linalg

ORDER = 104
Call = Callable[[], list[np.ndarray]]


def calls(seed: int) -> dict[str, Call]:
    random = np.random.default_rng(seed)
    square = random.standard_normal((ORDER, ORDER))
    wide = random.standard_normal((ORDER, ORDER + 9)) + 1j * random.standard_normal((ORDER, ORDER + 9))
    # Its eigenvectors are symmetric or antisymmetric, so their largest elements tie.
    symmetric = scipy.linalg.toeplitz(np.exp(-np.arange(ORDER) / 3))
    return {
        "eigh": lambda: list(np.linalg.eigh(symmetric)),
        "range": lambda: list(scipy.linalg.eigh(wide @ wide.conj().T, subset_by_value=(20, 400))),
        "pair": lambda: list(scipy.linalg.eigh(square + square.T, symmetric)),
        "svd": lambda: list(np.linalg.svd(wide, full_matrices=False)),
        "centred": lambda: list(np.linalg.svd(square - square.mean(axis=0))),
        "eig": lambda: list(np.linalg.eig(square)),
        "qr": lambda: list(np.linalg.qr(np.triu(square))),
    }


def in_process(work: Callable[[], object]) -> object:
    source, sink = os.pipe()
    if os.fork() == 0:
        with os.fdopen(sink, "wb") as file:
            pickle.dump(work(), file)
        os._exit(0)
    os.close(sink)
    with os.fdopen(source, "rb") as file:
        result = pickle.load(file)
    os.wait()
    return result


def products(count: int) -> None:
    ones = np.ones((200, 200))
    for _ in range(count):
        ones @ (ones + 1)


def after_history(call: Call, count: int) -> object:
    products(count)
    return call()


def beside_threads(call: Call) -> object:
    threads = [threading.Thread(target=work) for work in (call, call, lambda: products(20))]
    for thread in threads:
        thread.start()
    result = call()
    for thread in threads:
        thread.join()
    return result


def after_fork(call: Call) -> object:
    call()
    return in_process(call)


def with_variables(call: Call, **variables: str) -> tuple[object, int]:
    os.environ.update(variables)
    return call(), ctypes.CDLL("libcuda.so.1").cudasim_counter(b"faults")


def check(name: str, call: Call, step: int) -> None:
    first = in_process(call)

    def expect_same(result: object, circumstance: str) -> None:
        for mine, other in zip(first, result, strict=True):
            assert abs(mine - other).max() < 1e-7, f"{name} {circumstance}"

    for count in (1, 20):
        expect_same(in_process(lambda count=count: after_history(call, count)), f"after {count} products")
    expect_same(in_process(lambda: beside_threads(call)), "beside threads")
    expect_same(in_process(lambda: after_fork(call)), "after a fork")
    expect_same(in_process(lambda: with_variables(call, CUDASIM_BUSY="1"))[0], "on a busy device")
    for number in range(1, 10_000, step):
        fault = {"CUDASIM_FAIL_AT": str(number), "CUDASIM_FAIL": ("once", "sticky", "delayed")[number % 3]}
        result, faults = in_process(lambda fault=fault: with_variables(call, **fault))
        expect_same(result, f"with {fault}")
        if not faults:
            return


if __name__ == "__main__":
    for each in calls(int(sys.argv[1])).items():
        check(*each, int(sys.argv[2]))
