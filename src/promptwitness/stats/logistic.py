"""Logistic regression with a ridge penalty."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from promptwitness.stats.permutation import Floats


def fit_logistic(features: Floats, targets: Floats, weights: Floats, ridge: float) -> Floats:
    """The coefficients, with the intercept last and unpenalised. Targets may lie between 0 and 1."""
    design = np.column_stack([features, np.ones(len(features))])
    penalty = np.append(np.full(features.shape[1], ridge), 1e-6)

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        scores = design @ coefficients
        value = weights @ (np.logaddexp(0, scores) - targets * scores) + penalty @ coefficients**2 / 2
        return float(value), design.T @ (weights * (expit(scores) - targets)) + penalty * coefficients

    return np.asarray(minimize(loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B").x)
