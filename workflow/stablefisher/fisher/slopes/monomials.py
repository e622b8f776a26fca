"""The terms of one order of a polynomial in q parameters, at J points x (J, q)."""

from collections import Counter
from itertools import combinations_with_replacement
from math import comb, factorial, prod

import numpy as np

from stablefisher.arrays import Floats


def count_monomials(parameters: int, order: int) -> int:
    return comb(parameters + order - 1, order)


def monomials(x: Floats, order: int) -> Floats:
    """Φ (J, t) such that Φ·Φᵀ = (x·xᵀ)^order, with no more columns than rows.

    >>> monomials(np.array([[1.0, 2.0], [1.0, 0.0], [0.0, 3.0]]), 2).round(2)
    array([[1.  , 2.83, 4.  ],
           [1.  , 0.  , 0.  ],
           [0.  , 0.  , 9.  ]])
    """
    if count_monomials(x.shape[1], order) > len(x):
        values, vectors = np.linalg.eigh((x @ x.T) ** order)
        return vectors * np.sqrt(np.maximum(values, 0))
    rows, columns = np.ascontiguousarray(x.T), []
    for factors in combinations_with_replacement(range(len(rows)), order):
        ways = factorial(order) / prod(map(factorial, Counter(factors).values()))
        columns.append(np.sqrt(ways) * rows[list(factors)].prod(axis=0))
    return np.array(columns).T
