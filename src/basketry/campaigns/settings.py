"""What every campaign can be told. The command line reads this without loading any model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from basketry.compute.settings import RunSettings
from basketry.errors import require_number

RECORD = ".campaign.json"
Buyers = Literal["both", "existing", "new"]
Maximise = Literal["relevance", "chance"]


@dataclass(kw_only=True)
class CampaignSettings(RunSettings):
    """What every campaign can be told.

    Parameters
    ----------
    start
        The first day, such as 2026-03-14, of offers that have none of their own. By default, the day after the sales.
    end
        Their last day.
    days
        Or how many days they run: 28 by default.
    control
        The share of the chosen customers that is held out at random, to measure the campaign by.
    segment
        Choose only among the customers of this segment, by name or number, or among those with COLUMN=VALUE.
    do_not_contact
        A table of people to leave out, by customer id, e-mail address or telephone number.
    encoding
        Of the files given, where it is not found by itself.
    """

    start: Any = None
    end: Any = None
    days: int | None = None
    control: float = 0.1
    segment: Any = None
    do_not_contact: Any = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("control", self.control, 0, 0.9)


@dataclass(kw_only=True)
class OfferSettings(CampaignSettings):
    """What a campaign with a sheet of offers can be told.

    Parameters
    ----------
    wide
        Give each customer one row, with the columns name_1, name_2 and so on.
    in_stock
        Offer only products in stock.
    columns
        Role → the sheet's column, where its name does not say so.
    date_format
        How the sheet writes dates, such as %d/%m/%Y, where it cannot tell.
    decimal
        Its decimal mark, where it cannot tell.
    """

    wide: bool = False
    in_stock: bool = True
    columns: Any = None
    date_format: str | None = None
    decimal: str | None = None
