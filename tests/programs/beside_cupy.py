"""Times products and LAPACK calls in NumPy, and in CuPy with its transfers if that can use a GPU.

Usage: python3 beside_cupy.py N... [OPERATION...]
The operations are matmul (the default) and those of linalg below.
"""

import sys
import timeit

import numpy as np


def by_svd(factors, x):
    return factors[0] @ (factors[1] * (factors[2] @ x))


# Each is given a symmetric definite matrix `a`. From its results and a vector x, the function gives a @ x.
OPERATIONS = {
    "matmul": (lambda xp, a, b: [xp.matmul(a, b)], None),
    "solve": (lambda xp, a, b: [xp.linalg.solve(a, b[0])], None),
    "lstsq": (lambda xp, a, b: [xp.linalg.lstsq(a, b[0], rcond=None)[0]], None),
    "inv": (lambda xp, a, b: [xp.linalg.inv(a)], None),
    "cholesky": (lambda xp, a, b: [xp.linalg.cholesky(a)], lambda r, x: r[0] @ (x @ r[0])),
    "qr": (lambda xp, a, b: xp.linalg.qr(a), lambda r, x: r[0] @ (r[1] @ x)),
    "eigh": (lambda xp, a, b: xp.linalg.eigh(a), lambda r, x: r[1] @ (r[0] * (x @ r[1]))),
    "svd": (lambda xp, a, b: xp.linalg.svd(a), by_svd),
}


def is_right(name, results, a, b):
    x = b[0]
    if name == "matmul":
        return np.allclose(results[0] @ x, a @ (b @ x))
    if name in ("solve", "lstsq", "inv"):
        return np.allclose(a @ (results[0] @ x if name == "inv" else results[0]), x)
    return np.allclose(OPERATIONS[name][1](results, x), a @ x)


def best_seconds(name, run, a, b):
    assert is_right(name, run(name, a, b), a, b), f"{name} is wrong"
    return min(timeit.repeat(lambda: run(name, a, b), number=1, repeat=3 if name == "matmul" else 1))


def in_numpy(name, a, b):
    return OPERATIONS[name][0](np, a, b)


def in_cupy(name, a, b):
    import cupy

    inputs = cupy.asarray(a), cupy.asarray(b if name == "matmul" else b[:1])
    return [cupy.asnumpy(result) for result in OPERATIONS[name][0](cupy, *inputs)]


for n in (int(word) for word in sys.argv[1:] if word.isdigit()):
    a, b = np.random.default_rng(1).random((2, n, n))
    a = a + a.T + n * np.eye(n)
    for name in [word for word in sys.argv[1:] if not word.isdigit()] or ["matmul"]:
        ours = best_seconds(name, in_numpy, a, b)
        print(f"{name}, n = {n}: NumPy {np.__version__} takes {ours:.4f} s")
        try:
            theirs = best_seconds(name, in_cupy, a, b)
        except (ImportError, RuntimeError) as error:
            print(f"{name}, n = {n}: CuPy is left out: {error}")
        else:
            print(f"{name}, n = {n}: CuPy with its transfers takes {theirs:.4f} s, or {theirs / ours:.2f} times that")
