"""A shop's campaigns, as methods of `Shop`."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeVar

from basketry.campaigns.settings import Buyers, CampaignSettings, Maximise, OfferSettings
from basketry.errors import BasketryError, require_choice, require_known, require_number, require_whole
from basketry.readers.source import as_dataset
from basketry.shop.parts import PARTS, names_of

if TYPE_CHECKING:
    import polars as pl

    from basketry.campaigns.flyer import Catalogue
    from basketry.campaigns.mailing import Mailing
    from basketry.campaigns.model import Chances
    from basketry.campaigns.result import Campaign
    from basketry.data.lists import Some

PART = "campaigns"
MOST_EACH = 100
Settings = TypeVar("Settings", bound=CampaignSettings)


class Campaigning:
    def audience(
        self,
        products: Some = None,
        k: int | None = None,
        *,
        category: Some = None,
        buyers: Buyers = "both",
        **settings: Any,
    ) -> Campaign:
        """The customers most likely to buy any of these products within the campaign's dates.

        Parameters
        ----------
        products, category
            One or several: products by id or name, and categories or departments.
        k
            How many to mail: by default a tenth of all customers. The control group comes on top.
        buyers
            Only "existing" buyers of them, only "new" ones, or "both".
        settings
            `start`, `end`, `days`, `control`, `segment`, `do_not_contact`, `encoding`, `seed` and `threads`.
        """
        from basketry.campaigns.mailing import Mailing

        require_choice("choice of buyers", buyers, Buyers)
        require_whole("k", 1 if k is None else k, 1)
        chosen = self._terms(CampaignSettings, settings)
        flyer = self._catalogue.named(products, category, chosen)
        return self._own(Mailing.of(self._chances, flyer, chosen).audience(k, buyers))

    def on_sale(self, offers: Any, k: int = 3, *, min_chance: float = 0.05, **settings: Any) -> Campaign:
        """For each customer, the k offers that they are most likely to buy from, of those that are relevant to them.

        Parameters
        ----------
        offers
            A file or a frame, with a column of products or categories.
        min_chance
            A relevant offer has this chance or more, and reaches its mean chance or is one product bought before.
        settings
            Those of `audience`, and `wide`, `in_stock`, `columns`, `date_format` and `decimal`.
        """
        require_whole("k", k, 1, MOST_EACH)
        require_number("min_chance", min_chance, 0, 1)
        return self._own(self._mailing(offers, settings).on_sale(k, min_chance))

    def coupons(
        self,
        offers: Any,
        per_customer: int = 3,
        *,
        stock: int | None = None,
        budget: float | None = None,
        maximise: Maximise = "relevance",
        **settings: Any,
    ) -> Campaign:
        """Assign coupons within a cap per customer, a stock per coupon and a budget.

        Parameters
        ----------
        offers, settings
            As in `on_sale`. The offers may have the columns `stock` and `cost`.
        stock
            Of each coupon that has none of its own.
        budget
            For the sum of each coupon's cost × the chance that its customer buys.
        maximise
            The summed "relevance", a customer's chance less the coupon's mean chance; or the summed "chance".
        """
        require_whole("per_customer", per_customer, 1, MOST_EACH)
        require_whole("stock", 0 if stock is None else stock, 0, 10**12)
        require_number("budget", 0 if budget is None else budget, 0)
        require_choice("aim", maximise, Maximise)
        mailing = self._mailing(offers, settings, coupons=True, budget=budget is not None)
        return self._own(mailing.coupons(per_customer, stock, budget, maximise))

    def measure(self: Any, campaign: Campaign | str | PathLike[str], sales: Any = None, **options: Any) -> pl.DataFrame:
        """Compare those who were mailed with the control group, within the campaign's dates.

        Parameters
        ----------
        campaign
            A campaign, the path that it was saved to, or that of its record.
        sales
            Newer sales: a dataset, or anything that `basketry.read` takes, with its `options`. By default, the shop's.
        """
        from basketry.campaigns.records import without
        from basketry.campaigns.result import find_trial

        # Someone who was forgotten has left the sales, and must not count as having bought nothing.
        trial = without(find_trial(campaign), self._all_forgotten)
        return trial.compare(as_dataset(self.data if sales is None else sales, options))

    def _own(self: Any, campaign: Campaign) -> Campaign:
        return replace(campaign, on_record=self._note_record)

    def _terms(self: Any, kind: type[Settings], settings: dict[str, Any]) -> Settings:
        require_known(settings, names_of(kind))
        return kind(**settings | {"segment": self._segment(settings.get("segment"))})

    def _mailing(self, offers: Any, settings: dict[str, Any], **needs: Any) -> Mailing:
        from basketry.campaigns.mailing import Mailing
        from basketry.readers.offers import read_offers

        chosen, catalogue = self._terms(OfferSettings, settings), self._catalogue
        reading = {name: getattr(chosen, name) for name in ("columns", "date_format", "decimal", "encoding")}
        flyer = catalogue.on_sheet(read_offers(offers, **needs, **reading), chosen)
        return Mailing.of(self._chances, flyer, chosen)

    @cached_property
    def _catalogue(self: Any) -> Catalogue:
        from basketry.campaigns.flyer import Catalogue

        for need in PARTS[PART].requires:
            if not need.is_met(self.data):
                raise BasketryError(f"This shop can run no campaign, since {need.lack}: mend that, and fit it again.")
        return Catalogue(self.data, self._lists)

    @cached_property
    def _chances(self: Any) -> Chances:
        """They take seconds to learn, so a shop that was fitted without them need not be fitted again."""
        return self.part(PART) if PART in self.parts else PARTS[PART].new({}).fit(self.data)
