"""`basketry campaign`: on-sale e-mails, coupons, and what they did."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from basketry.campaigns.settings import RECORD, CampaignSettings, Maximise, OfferSettings
from basketry.cli.options import Reading, flags, named_values
from basketry.cli.tables import Output
from basketry.cli.terminal import muted_stdout
from basketry.compute.progress import log
from basketry.errors import BasketryError
from basketry.storage.address import is_url
from basketry.storage.export import require_target
from basketry.storage.manifest import MANIFEST

if TYPE_CHECKING:
    from basketry.campaigns.result import Campaign

campaign = App(name="campaign", help="Choose who gets which offer, and measure what it did.")


@flags("Campaign", 1)
@dataclass(kw_only=True)
class Terms(CampaignSettings):
    start: Annotated[str | None, Parameter(metavar="DATE")] = None
    end: Annotated[str | None, Parameter(metavar="DATE")] = None
    segment: str | None = None
    do_not_contact: Annotated[str | None, Parameter(metavar="FILE")] = None


@flags("Campaign", 1)
@dataclass(kw_only=True)
class OfferTerms(Terms, OfferSettings):
    in_stock: Annotated[bool, Parameter(negative="--any-stock", show_default=False)] = True
    """Offer only products in stock, as by default; --any-stock offers the others too."""
    columns: Annotated[tuple[str, ...], Parameter(name="--column", metavar="ROLE=NAME")] = ()
    """Which column is the offer, product, name, category, department, start, end, days, stock or cost."""

    def __post_init__(self) -> None:
        self.columns = named_values("--column", self.columns)  # type: ignore[assignment]
        super().__post_init__()


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Mail(Output):
    record: Annotated[str | None, Parameter(metavar="FILE")] = None
    """Where to keep the control group for measure, as FILE.campaign.json. By default, beside the file of --out."""

    def check(self) -> None:
        super().check()
        if self.out is not None and self.out.endswith(RECORD):
            raise BasketryError(f"A name that ends in {RECORD} is kept for a campaign's record: give --out another.")
        if self.record is not None and is_url(self.record):
            raise BasketryError("--record takes a path, not a URL: give the name of a file.")
        if self.record is None and self.out is not None and is_url(self.out):
            raise BasketryError("A list in a database has no file to keep its control group beside: add --record FILE.")
        if self.record is not None:
            require_target(Path(f"{self.record.removesuffix(RECORD)}{RECORD}"))

    def send(self, campaign: "Campaign") -> None:
        styles = {"score": ".3f", "relevance": ".3f", "expected_cost": ".2f"}
        self.deliver(campaign.table, styles)
        if beside := self.record or self.out:
            log.info(f"Keep {campaign.save_record(Path(beside))}: basketry campaign measure needs it.")
        elif len(campaign.control):
            log.info("The control group is not kept: to measure this campaign later, add --out or --record.")


@campaign.command(sort_key=0)
def on_sale(
    dir: Path,
    offers: str,
    /,
    *,
    k: Annotated[int, Parameter(name="-k")] = 3,
    min_chance: float = 0.05,
    terms: OfferTerms | None = None,
    mail: Mail | None = None,
) -> None:
    """List for each customer the few offers that they would care about.

    Parameters
    ----------
    dir
        The folder of a saved shop.
    offers
        A table with a column of products or categories, and perhaps offer, start and end.
    k
        The most offers for one customer.
    min_chance
        Leave out an offer that the customer is less likely than this to buy from.
    """
    from basketry.shop.shop import load

    (mail := mail or Mail()).check()
    mail.send(load(dir).on_sale(offers, k, min_chance=min_chance, **vars(terms or OfferTerms())))


@campaign.command(sort_key=1)
def coupons(
    dir: Path,
    offers: str,
    /,
    *,
    per_customer: Annotated[int, Parameter(name=["--per-customer", "-k"])] = 3,
    stock: int | None = None,
    budget: float | None = None,
    maximise: Maximise = "relevance",
    terms: OfferTerms | None = None,
    mail: Mail | None = None,
) -> None:
    """Assign coupons within a cap per customer, a stock per coupon and a budget.

    Parameters
    ----------
    dir
        The folder of a saved shop.
    offers
        A table with a column of products or categories, and perhaps offer, start, end, stock and cost.
    per_customer
        The most coupons for one customer.
    stock
        How many there are of each coupon that has no stock of its own. By default, enough.
    budget
        The most that redemptions may be expected to cost.
    maximise
        The summed relevance, a customer's chance less the coupon's mean chance; or the summed chance.
    """
    from basketry.shop.shop import load

    (mail := mail or Mail()).check()
    options = vars(terms or OfferTerms())
    with muted_stdout():  # HiGHS prints stray lines whatever its options say, and they would land in the list.
        chosen = load(dir).coupons(offers, per_customer, stock=stock, budget=budget, maximise=maximise, **options)
    mail.send(chosen)


@campaign.command(sort_key=2)
def measure(list: Path, input: str, /, *, reading: Reading | None = None, output: Output | None = None) -> None:
    """Compare those who were mailed with the control group, on newer sales.

    Parameters
    ----------
    list
        The file that a campaign was written to, or its record.
    input
        Sales from the campaign's dates: an export, or the folder of a shop that has them.
    """
    from basketry.campaigns.result import find_trial
    from basketry.shop.shop import load

    (output := output or Output()).check()
    trial, is_shop = find_trial(list), not is_url(input) and Path(input, MANIFEST).is_file()
    table = load(input).measure(list) if is_shop else trial.compare((reading or Reading()).read(input))
    output.deliver(table, dict.fromkeys(("mailed", "control", "difference", "low", "high"), ".3f"))
