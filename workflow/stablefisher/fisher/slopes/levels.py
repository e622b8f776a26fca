"""What a variation's runs say of the level at each cosmology, once intercepts are taken out.

The normal matrix of the levels is J by J, and a Sobol set has tens of thousands of cosmologies.
So it is never formed. It follows from a sparse graph, in which each run joins its cosmology to
its intercept.
"""

import numpy as np
from scipy.sparse import block_array, csr_array, diags_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from stablefisher.arrays import Floats
from stablefisher.fisher.matrices import indicator


class NormalMatrix:
    """The information on J levels, in units of one run's noise.

    `links` (J, K) counts the runs of each cosmology that have each intercept.
    """

    def __init__(self, links: csr_array) -> None:
        self._links, self._runs = links, links.sum(axis=1)
        self._averaging = (links / links.sum(axis=0)).T.tocsr()
        self.diagonal: Floats = self._runs - (links * self._averaging.T).sum(axis=1)

        graph = block_array([[None, links], [links.T, None]], format="csr")
        # A shift of all the levels that are linked to each other is absorbed by their intercepts.
        self.unknown_shifts, linked = connected_components(graph, directed=False)
        self._linked = linked[: len(self._runs)]
        self._members = indicator(self._linked, self.unknown_shifts)

        # One level of each linked set is held at 0. The factors stay sparse if the nodes with the
        # fewest neighbours are eliminated first.
        held = np.unique(self._linked, return_index=True)[1]
        order = np.argsort(np.diff(graph.indptr), kind="stable")
        self._solved = order[~np.isin(order, held)]
        laplacian = (diags_array(graph.sum(axis=1)) - graph)[self._solved][:, self._solved]
        self._factors = splu(laplacian.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0)

    def times(self, levels: Floats) -> Floats:
        """Its product with (J, m)."""
        return self._runs[:, None] * levels - self._links @ (self._averaging @ levels)

    def solve(self, totals: Floats) -> Floats:
        """The product of its pseudo-inverse with (J, m)."""
        nodes = np.zeros((sum(self._links.shape), totals.shape[1]))
        nodes[: len(totals)] = self.known_part(totals)
        solution = np.zeros_like(nodes)
        solution[self._solved] = self._factors.solve(nodes[self._solved])
        return self.known_part(solution[: len(totals)])

    def known_part(self, levels: Floats) -> Floats:
        """(J, m) without the shifts that the intercepts absorb."""
        means = self._members @ levels / self._members.sum(axis=1)[:, None]
        return levels - means[self._linked]
