"""A shop: one dataset and the parts fitted to it, in memory or in a folder."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

from basketry.compute.device import on_device
from basketry.compute.settings import DeviceName, FitSettings, RunSettings
from basketry.data.dataset import Dataset
from basketry.data.labels import among_fitted
from basketry.errors import BasketryError, require_known
from basketry.readers.source import READ_OPTIONS, as_dataset, read_options
from basketry.shop.campaigns import Campaigning
from basketry.shop.contents import DATA, Contents
from basketry.shop.kinds import AsSet, RelatedBy, Shelf, TailBy
from basketry.shop.parts import PARTS, names_of, plan, possible, reader, setting_kinds, settings_for
from basketry.shop.updating import Updating
from basketry.storage.files import expanded

if TYPE_CHECKING:
    import polars as pl

    from basketry.data.lists import Lists, Some
    from basketry.discovery.ratings.model import Ratings
    from basketry.motivations.model import Motivations
    from basketry.ranker.discovery import Discovery
    from basketry.ranker.model import Ranker
    from basketry.segments.model import Segments
    from basketry.shop.quality import Quality
    from basketry.shop.shelves import Shelves


class Shop(Campaigning, Updating):
    """A dataset and the parts fitted to it. Make one with `basketry.fit` or `basketry.load`."""

    def __init__(self, contents: Mapping[str, Any] | Contents) -> None:
        Updating.__init__(self, contents if isinstance(contents, Contents) else Contents(contents))

    @property
    def parts(self) -> list[str]:
        """The names of the parts that were fitted."""
        return [name for name in self._contents.names if name != DATA and not PARTS[name].is_check]

    @property
    def data(self) -> Dataset:
        """The purchases that the parts were fitted to."""
        return self.part(DATA)

    @property
    def motivations(self) -> Motivations:
        """Why people shop here."""
        return self.part("motivations")

    @property
    def reorder(self) -> Ranker:
        """The chance that each product is in a customer's next basket."""
        return self.part("reorder")

    @property
    def discovery(self) -> Discovery:
        """The same for products that they have never bought."""
        return self.part("discovery")

    @property
    def ratings(self) -> Ratings:
        """The model that places a new visitor from a few ratings. It is fitted with discovery."""
        return self.part("visitors" if "visitors" in self._contents.names else "discovery").model

    @property
    def segments(self) -> Segments:
        """The kinds of customer, and who is of which."""
        return self.part("segments")

    @property
    def quality(self) -> Quality:
        """How well a ranker like this shop's did on the latest baskets, beside counting."""
        return self.part("quality" if "quality" in self._contents.names else "reorder")

    def recommend(
        self,
        customers: Some = None,
        shelf: Shelf = "next-basket",
        k: int | None = None,
        *,
        as_of: Any = None,
        history: Any = None,
        viewed: Some = None,
        carted: Some = None,
        ratings: Mapping[Any, float] | None = None,
        date_format: str | None = None,
        as_set: AsSet | None = None,
        long_tail: float | None = None,
        tail_by: TailBy = "share",
        unsold: int = 0,
        category: Some = None,
        exclude: Some = None,
        in_stock: bool = True,
        include_stopped: bool = False,
        threads: int | None = None,
        cluster: str | None = None,
        stream: Callable[[Iterator[pl.DataFrame]], Any] | None = None,
    ) -> pl.DataFrame:
        """Each customer's k likeliest products.

        Parameters
        ----------
        customers
            One id or several; by default, everyone. Someone without earlier baskets gets popular products.
        shelf
            "buy-again" ranks what the customer has bought by the chance that it is in their next basket.
            "discover" ranks what they have never bought, and "next-basket" both; these two lean toward products that
            make up a small trip.
        k
            10 by default, and no limit for a set.
        as_of
            The time of the visit, or a table of `customer` and `time`. By default, the end of the data.
        history
            Baskets that the shop does not have: a sales export or, for one customer, a list of baskets, each a list
            of product ids or a pair of a time and such a list.
        viewed, carted
            The ids that one customer, or a visitor, has just looked at or put in their cart. The shop must have been
            fitted on such events.
        ratings
            On discover, in place of a customer: a new visitor's ratings, by product id. See `shop.ratings.sample`.
        date_format
            How the two tables write dates, where they cannot tell.
        as_set
            On buy-again, keep only the products whose chance reaches the "threshold", or each customer's "best" set.
        long_tail, tail_by
            On discover, from 0 to 1: the "share" of a list that comes from the long tail, or the weight of "binary"
            or "smooth" xQuAD.
        unsold
            On discover, keep this many places for products that have never sold.
        category, exclude, in_stock, include_stopped
            List only these categories or departments; never these products; only what is in stock; also what has
            stopped selling.
        cluster
            The address of a Dask scheduler, whose workers share the customers.
        stream
            For more lists than memory holds: this is given the table's parts to go through, and its result is returned.
        """
        from basketry.data.lists import Filters
        from basketry.shop.asking import question, session_of
        from basketry.shop.batches import in_parts, joined, on_cluster
        from basketry.shop.wish import Wish

        filters = Filters.of(category, exclude, in_stock)
        wish = Wish(shelf, k, as_set, long_tail, tail_by, unsold, filters, not include_stopped, threads)
        if ratings is not None:
            others = customers, as_of, history, viewed, carted
            if shelf != "discover" or unsold or any(one is not None for one in others):
                raise BasketryError("Ratings are a new visitor's: give them with --shelf discover and filters alone.")
            table = self.part("visitors").shelf(ratings, wish, self._lists, self.discovery.signals.present.stopped)
            return (stream or joined)(iter([table]))
        session = None if viewed is None and carted is None else session_of(self.data, shelf, viewed, carted)
        if shelf == "discover" or session:
            self.part("discovery")  # Where it is missing, that is the part to name.
        shelves, asked = self._shelves, question(self.data, customers, as_of, history, date_format, session)
        parts = in_parts(shelves, asked, wish) if cluster is None else on_cluster(cluster, self._contents, asked, wish)
        return (stream or joined)(parts)

    @cached_property
    def _lists(self) -> Lists:
        from basketry.data.lists import Lists

        return Lists(self.data)

    @cached_property
    def _shelves(self) -> Shelves:
        from basketry.shop.shelves import Shelves

        return Shelves(self.part, self.parts, self._lists)

    def related(
        self,
        products: Some,
        by: RelatedBy = "cart",
        k: int = 10,
        *,
        customer: object = None,
        segment: object = None,
        category: Some = None,
        exclude: Some = None,
        in_stock: bool = True,
        include_stopped: bool = False,
    ) -> pl.DataFrame:
        """The k products most related to these, each with its reason.

        Parameters
        ----------
        products
            One or several, each by its id or its name. One that the shop does not have raises `UnknownProduct`.
        by
            "cart" completes them as a cart; "lift" and "llr" rank what shares a basket with them; "next", what is
            bought afterwards; "similar", what could take their place.
        customer
            With "cart": whose it is.
        segment
            Answer for these customers alone: one of `segments` by name or number, "COLUMN=VALUE", or a value of their
            own column `segment`.
        category, exclude, in_stock, include_stopped
            As in `recommend`.
        """
        filters = {"category": category, "exclude": exclude, "in_stock": in_stock, "include_stopped": include_stopped}
        segment = self._segment(segment)
        return self.part("affinity").related(products, by, k, customer=customer, segment=segment, **filters)

    def _segment(self, segment: object) -> object:
        if segment is None or "segments" not in self.parts:
            return segment
        return among_fitted(self.data, segment, self.segments.names, self.segments.numbers)

    def search(
        self,
        query: str,
        k: int = 10,
        *,
        customer: object = None,
        category: Some = None,
        exclude: Some = None,
        in_stock: bool = True,
        prefix: bool = False,
    ) -> pl.DataFrame:
        """At most k products that match a query, best first. Each one's reason names the words found and corrected.

        Parameters
        ----------
        query
            What a shopper would type, or a product's id or barcode. Words in double quotes must follow each other.
        customer
            Whose search it is: what they have bought rises.
        category, exclude, in_stock
            As in `recommend`.
        prefix
            The last word may be unfinished, as in search as you type.
        """
        filters = {"category": category, "exclude": exclude, "in_stock": in_stock}
        return self.part("search").search(query, k, customer=customer, prefix=prefix, **filters)

    def part(self, name: str) -> Any:
        """A fitted part by its name, read from the folder if this is its first use."""
        return self._contents.part(name)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """A part needs no property of its own."""
            return self.part(name) if name in PARTS else object.__getattribute__(self, name)

    def __repr__(self) -> str:
        return f"Shop(parts: {', '.join(self.parts)})"


def fit(
    data: Any,
    only: str | Iterable[str] | None = None,
    *,
    seed: int = 0,
    threads: int | None = None,
    device: DeviceName | None = None,
    cluster: str | None = None,
    **settings: Any,
) -> Shop:
    """Fit a shop's parts to its sales.

    Parameters
    ----------
    data
        A dataset, or anything that `basketry.read` takes. For search alone, also a catalogue without sales.
    only
        The parts to fit, along with those that they need. By default, all that the data allows: the notes in
        `shop.data.audit` say which it does not, and why.
    seed, threads
        A seed gives the same result on any number of threads.
    device
        With "cuda", an NVIDIA GPU fits motivations and BPRH. The shop needs none afterwards.
    cluster
        The address of a Dask scheduler. If its workers read the sales, it must run until the shop is saved.
    settings
        Any part's settings, such as `n_motivations`, and the options of `basketry.read`.
    """
    from basketry.shop.fitting import fit_parts

    run = settings_for(RunSettings, vars(FitSettings(seed=seed, threads=threads, device=device, cluster=cluster)))
    require_known(settings, [*names_of(*setting_kinds()), *READ_OPTIONS])
    own = run | {name: value for name, value in settings.items() if name not in READ_OPTIONS}
    models = {name: PARTS[name].new(own) for name in plan(only)}  # A wrong setting is refused before the reading.
    data = as_dataset(data, read_options(settings), reader(list(models)), threads=threads, cluster=cluster)
    allowed, notes = possible(models, data, insist=only is not None)
    with on_device(device):
        return Shop(fit_parts(data, allowed, own, notes, cluster))


def load(folder: str | PathLike[str], *, lazy: bool = True) -> Shop:
    """Open a saved shop. Each part is read when it is first used.

    With `lazy=False` all is read now, so that the shop keeps answering when its folder is saved to again.
    """
    return Shop(Contents.open(expanded(folder), lazy))
