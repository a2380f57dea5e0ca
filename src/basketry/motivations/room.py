"""How much memory a fit takes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from basketry.motivations.settings import MAX_MOTIVATIONS, MotivationSettings

if TYPE_CHECKING:
    from basketry.data.dataset import Dataset

USUAL_MOTIVATIONS, MOST_CHOSEN = 30, 100
STEP = 16
"""Rows are padded to a multiple of this."""


def bytes_needed(data: Dataset, settings: MotivationSettings, m: int | None = None) -> float:
    """Three states of μ and s, and the momentum, for each trip; a row for each item and shard; and the trips."""
    asked = m or settings.n_motivations or USUAL_MOTIVATIONS
    width = -(-(MOST_CHOSEN if asked == "auto" else int(asked)) // STEP) * STEP
    trips = sum(map(len, data.shoppers)) if settings.variant == "LDA_X" else data.n_baskets
    rows = 7 * trips + (len(data.shards) + 6) * min(data.n_products, 30_000)
    return 4 * width * rows + 16 * data.n_purchases


def fewer(data: Dataset, settings: MotivationSettings, free: float) -> list[str]:
    """What to ask for in place of these settings, if anything fits in so many bytes."""
    most = max((m for m in range(STEP, MAX_MOTIVATIONS, STEP) if bytes_needed(data, settings, m) <= free), default=0)
    return [f"ask for --motivations {most} or fewer"] if most else []
