"""NIST's certified regressions: at most one digit behind a Householder QR of the centred columns."""

import re

import numpy as np
import pytest
import scipy.linalg

import fastreg as fr

DEGREES = {"Norris": 1, "Pontius": 2, "NoInt1": 1, "NoInt2": 1, "Filip": 10, "Longley": 1}
DEGREES |= {f"Wampler{number}": 5 for number in range(1, 6)}


def read(shared, name):
    lines = (shared / "data" / "nist" / f"{name}.dat").read_text().splitlines()
    certified = np.array([line.split()[1:] for line in lines[:60] if re.match(r"\s*B\d+\s", line)], float)
    sigma = re.search(r"Residual\s+Standard Deviation\s+(\S+)", "\n".join(lines))[1]
    data = np.loadtxt(lines[60:])
    return data[:, 1:], data[:, 0], *certified.T, float(sigma)


def powers(x, degree):
    return np.hstack([x**power for power in range(1, degree + 1)])


def householder(X, y, intercept):
    means, y_mean = X.mean(axis=0) * intercept, y.mean() * intercept
    q, r = scipy.linalg.qr(X - means, mode="economic")
    coefs, inverse = scipy.linalg.solve_triangular(r, q.T @ (y - y_mean)), scipy.linalg.inv(r)
    sigma = np.linalg.norm(y - y_mean - (X - means) @ coefs) / np.sqrt(len(y) - len(coefs) - intercept)
    errors = sigma * np.linalg.norm(inverse, axis=1)
    if intercept:
        coefs = np.append(y_mean - means @ coefs, coefs)
        errors = np.append(sigma * np.sqrt(1 / len(y) + np.square(means @ inverse).sum()), errors)
    return coefs, errors


def digits(found, certified):
    """NIST's log relative error, of the worst entry. The certified values have 15 digits."""
    errors = np.abs(np.asarray(found) - certified) / np.where(certified == 0, 1, np.abs(certified))
    return -np.log10(max(errors.max(), 1e-15))


@pytest.mark.parametrize("by_encoder", [False, True])
@pytest.mark.parametrize("name", DEGREES)
def test_certified_values_are_matched(shared, name, by_encoder):
    x, y, *certified, sigma = read(shared, name)
    X, intercept = powers(x, DEGREES[name]), not name.startswith("NoInt")
    encoder = fr.Encoder(degree=DEGREES[name], basis="raw") if by_encoder else None
    model = fr.LinearRegression(fit_intercept=intercept, encoder=encoder).fit(x if by_encoder else X, y)
    summary = model.summary()
    assert summary.aliased == {}
    assert digits(summary.sigma, sigma) >= 8
    found = (summary.table["estimate"], summary.table["std_error"])
    for ours, theirs, truth in zip(found, householder(X, y, intercept), certified, strict=True):
        assert digits(ours, truth) >= digits(theirs, truth) - 1
