"""The segments' settings. The command line builds its flags and help from them."""

from dataclasses import dataclass
from typing import Literal

from basketry.errors import BasketryError, require_choice, require_whole

Recipe = Literal["shares", "counts"]

MAX_SEGMENTS = 200


@dataclass(kw_only=True)
class SegmentSettings:
    """How to sort customers into segments.

    Parameters
    ----------
    n_segments
        How many segments to make. "auto" chooses the number whose segments hold up best on halves of the customers.
    segment_habits
        Segment by how customers shop too: their trips, gaps and basket size. This tends to sort them by volume.
    segment_motivations
        Segment by the customers' motivations too. The segments then move with the seed, as the motivations do.
    segment_recipe
        shares compares what customers buy, whatever the amount. counts is plain k-means on purchases by category,
        trips and gaps, with 20 segments by default.
    """

    n_segments: int | Literal["auto"] = "auto"
    segment_habits: bool = False
    segment_motivations: bool = False
    segment_recipe: Recipe = "shares"

    def __post_init__(self) -> None:
        if self.n_segments != "auto":
            require_whole("the number of segments", self.n_segments, 1, MAX_SEGMENTS)
        require_choice("segment recipe", self.segment_recipe, Recipe)
        if self.segment_recipe == "counts" and (self.segment_habits or self.segment_motivations):
            raise BasketryError("The recipe counts is fixed: leave out --segment-habits and --segment-motivations.")
