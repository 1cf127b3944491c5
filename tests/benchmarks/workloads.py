"""Ordinary scripts, of the kinds that people try blasoff on. usage: workloads.py NAME"""

import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
random = np.random.default_rng(1)


def kernel_matrix(n: int) -> Matrix:
    points = np.linspace(0, 1, n)
    return np.asarray(np.exp(-20 * abs(points[:, None] - points)))


def conjugate_gradients() -> None:
    from scipy.sparse.linalg import cg

    a = kernel_matrix(1500)
    for _ in range(4):
        cg(a, random.random(1500), maxiter=400, atol=0)


def matrix_exponential() -> None:
    from scipy.linalg import expm

    expm(random.standard_normal((1100, 1100)) / 10)


def lyapunov() -> None:
    from scipy.linalg import solve_continuous_lyapunov

    solve_continuous_lyapunov(random.standard_normal((700, 700)), np.eye(700))


def powers(seed: int) -> float:
    a = np.random.default_rng(seed).random((900, 900)) / 450
    return float(np.linalg.matrix_power(a, 31).sum())


def pool_of_workers() -> None:
    from joblib import Parallel, delayed  # type: ignore[import-not-found]

    Parallel(n_jobs=2)(delayed(powers)(seed) for seed in range(4))


def gaussian_process() -> None:
    from sklearn.gaussian_process import GaussianProcessRegressor  # type: ignore[import-not-found]

    x = random.random((2500, 8))
    GaussianProcessRegressor(alpha=0.1, optimizer=None).fit(x, x.sum(1)).predict(x[:1500], return_std=True)


def ridge_regression() -> None:
    from sklearn.linear_model import Ridge  # type: ignore[import-not-found]

    x = random.standard_normal((4000, 1200))
    for alpha in (0.1, 1, 10):
        Ridge(alpha).fit(x, x[:, 0])


def principal_components() -> None:
    x = random.standard_normal((3000, 1200))
    np.linalg.eigh(np.cov(x.T))


WORKLOADS: list[Callable[[], None]] = [
    conjugate_gradients,
    matrix_exponential,
    lyapunov,
    pool_of_workers,
    gaussian_process,
    ridge_regression,
    principal_components,
]

if __name__ == "__main__":
    {each.__name__: each for each in WORKLOADS}[sys.argv[1]]()
