"""The peers' code that takes more than one expression. `np` is NumPy, CuPy or PyTorch."""

from typing import Any

import numpy
import scipy.spatial
import scipy.special

Array = Any


def black_scholes(np: Any, special: Any, spot: Array, strike: Array, years: Array, rate: Array, sigma: Array) -> Array:
    spread = sigma * np.sqrt(years)
    d1 = (np.log(spot / strike) + (rate + 0.5 * sigma**2) * years) / spread
    return spot * special.ndtr(d1) - strike * np.exp(-rate * years) * special.ndtr(d1 - spread)


def black_scholes_in_pieces(spot: Array, strike: Array, years: Array, rate: Array, sigma: Array) -> Array:
    """numexpr has no error function, so SciPy's comes between its passes."""
    import numexpr

    names = {"spot": spot, "strike": strike, "years": years, "rate": rate, "sigma": sigma}
    d1 = numexpr.evaluate("(log(spot / strike) + (rate + 0.5 * sigma**2) * years) / (sigma * sqrt(years))", names)
    d2 = numexpr.evaluate("d1 - sigma * sqrt(years)", names | {"d1": d1})
    names |= {"n1": scipy.special.ndtr(d1, out=d1), "n2": scipy.special.ndtr(d2, out=d2)}
    return numexpr.evaluate("spot * n1 - strike * exp(-rate * years) * n2", names)


def ranks(x: Array) -> Array:
    """PyTorch's, with the mean rank for ties."""
    _, group, counts = x.unique(return_inverse=True, return_counts=True)
    return (counts.cumsum(0) - (counts.double() - 1) / 2)[group]


def window_means(np: Any, x: Array, width: int) -> Array:
    """The usual shortcut, in which an error stays for all later windows."""
    sums = np.zeros(len(x) + 1)
    np.cumsum(x, out=sums[1:])
    return (sums[width:] - sums[:-width]) / width


def skewness(x: Array) -> Array:
    deviations = x - x.mean()
    squares = deviations * deviations
    return (squares * deviations).mean() / squares.mean() ** 1.5


def gini(ascending: Array) -> Array:
    sums = ascending.cumsum(0)
    return (len(sums) + 1 - 2 * sums.sum() / sums[-1]) / len(sums)


def steps(chain: Array, count: int) -> Array:
    chances = chain.mean(0)
    for _ in range(count - 1):
        chances = chances @ chain
    return chances


def shoelace(x: Array, y: Array) -> Array:
    return abs(x[:-1] @ y[1:] - x[1:] @ y[:-1] + (x[-1] * y[0] - x[0] * y[-1])) / 2


def hull(points: Array) -> Array:
    corners = points[scipy.spatial.ConvexHull(points).vertices]
    return numpy.roll(corners, -corners[:, 0].argmin(), axis=0).ravel().view(complex)


def page_rank(np: Any, g: Array, damping: float, count: int) -> Array:
    """Every vertex has edges that leave it."""
    n, entering = g.shape[0], g.T
    rank, share = np.full(n, 1 / n), damping / (g @ np.ones(n))
    for _ in range(count):
        rank = entering @ (rank * share) + (1 - damping) / n
    return rank


def sinkhorn(kernel: Array, p: Array, q: Array, count: int) -> Array:
    u = p / kernel.sum(1)
    for _ in range(count - 1):
        u = p / (kernel @ (q / (u @ kernel)))
    return u[:, None] * kernel * (q / (u @ kernel))
