"""Lists are public, so nothing in them may rest on one customer.

A ballot adds up customers' votes for a product. No vote counts for more than the third largest: so fewer than three
customers count for nothing, and none makes more than a third of the sum.
"""

from typing import Any

import numpy as np

from basketry.compute.jit import inline

CROWD = 3
"""The fewest customers behind anything that is listed. A ballot has room for just so many largest votes."""
BALLOT = CROWD + 1
"""The three largest votes, falling, and the sum of the others."""


@inline
def cast(ballots: np.ndarray, row: Any, vote: Any) -> None:
    """Each customer may vote once."""
    vote = np.float32(vote)
    for place in range(CROWD):
        ballots[row, place], vote = max(ballots[row, place], vote), min(ballots[row, place], vote)
    ballots[row, CROWD] += vote


@inline
def counted(ballots: np.ndarray, row: Any) -> Any:
    return np.float32(CROWD) * ballots[row, CROWD - 1] + ballots[row, CROWD]


@inline
def wipe(ballots: np.ndarray, row: Any) -> None:
    for place in range(BALLOT):
        ballots[row, place] = 0
