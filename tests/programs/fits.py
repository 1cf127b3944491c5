"""Least squares, eigenvalues and symmetric systems as people call them. The output is the same on any right LAPACK."""

import importlib.util

import numpy as np
import scipy.linalg

random = np.random.default_rng(1)
tall, y = random.standard_normal((500, 90)), random.standard_normal((500, 2))
collinear = np.hstack([tall, tall[:, :3] + tall[:, 3:6]])
square = random.standard_normal((120, 120))


def show(name: str, *values: object) -> None:
    norms = (np.linalg.norm(np.arange(1, np.size(each) + 1) * np.ravel(np.asarray(each))) for each in values)
    print(name, *(f"{norm:.8e}" for norm in norms))


for label, a, b in (("tall", tall, y), ("collinear", collinear, y), ("wide", tall.T, y[:90])):
    show(f"lstsq, {label}", *np.linalg.lstsq(a, b, rcond=None))
for driver in ("gelsd", "gelss", "gelsy"):
    for label, a in (("tall", tall), ("collinear", collinear)):
        show(f"{driver}, {label}", *scipy.linalg.lstsq(a, y, cond=1e-10, lapack_driver=driver)[:3])
    # Rounding decides the rank here, so only the program's own LAPACK can give its usual answer.
    show(f"{driver}, at SciPy's cutoff", *scipy.linalg.lstsq(collinear, y, lapack_driver=driver)[:3])
for matrix in (square, square + 1j * square.T**2):
    values, vectors = np.linalg.eig(matrix)
    show("eig", np.sort(abs(values)), vectors * values @ np.linalg.inv(vectors))
show("symmetric", scipy.linalg.solve(square + square.T, y[:120], assume_a="sym"))
if importlib.util.find_spec("sklearn"):
    for a in (tall, collinear):
        model = importlib.import_module("sklearn.linear_model").LinearRegression().fit(a, y)
        show("LinearRegression", model.coef_, model.intercept_, model.rank_)
