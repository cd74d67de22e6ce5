"""Kalman filters of constant velocity, one for each element of an array, stepped in real time."""

import numpy as np

VALUE, RATE, VARIANCE, COVARIANCE, RATE_VARIANCE = range(5)  # the first axis of a state


def start(values: np.ndarray, errors: np.ndarray, rate_errors: np.ndarray) -> np.ndarray:
    zeros = np.zeros_like(values)
    return np.array([values, zeros, errors**2, zeros, rate_errors**2])


def predict(state: np.ndarray, seconds: float, drift: np.ndarray) -> None:
    """`drift` is how far the rate wanders in a second. One long step equals several short ones."""
    value, rate, variance, covariance, rate_variance = state
    wander = drift**2 * seconds
    value += rate * seconds
    variance += seconds * (2 * covariance + seconds * (rate_variance + wander / 3))
    covariance += seconds * (rate_variance + wander / 2)
    rate_variance += wander


def corrected(state: np.ndarray, values: np.ndarray, errors: np.ndarray) -> np.ndarray:
    gains = state[VARIANCE : COVARIANCE + 1] / (state[VARIANCE] + errors**2)
    new = state.copy()
    new[: RATE + 1] += gains * (values - state[VALUE])
    new[VARIANCE : COVARIANCE + 1] *= 1 - gains[0]
    new[RATE_VARIANCE] -= gains[1] * state[COVARIANCE]
    return new
