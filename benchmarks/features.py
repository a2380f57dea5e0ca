"""What `everything.py` times: each feature as Python, as a command and as a request, and the two shops."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from harness import DATA

SMALL, ASKED = 3_000, 200


class Feature(NamedTuple):
    """The code and the words may name the fields of `Case` and of `Case.question`."""

    name: str
    code: str
    words: str
    request: str | None = None
    """A kind of request in `serve.py`."""
    peer: str | None = None
    """A function in `peers.py`."""


def _shelf(name, peer=None):
    words = f"recommend {{folder}} --customer {{customer}} --shelf {name}"
    return Feature(name, f"shop.recommend(customer, {name!r})", words, name, peer)


QUESTIONS = [
    _shelf("next-basket"),
    _shelf("buy-again"),
    _shelf("discover", "one_list"),
    Feature("related", "shop.related(product)", "related {folder} {product}", "related", "neighbours_of"),
    Feature(
        "cart",
        "shop.related([product, other], customer=customer)",
        "related {folder} {product} {other} --customer {customer}",
        "cart",
    ),
    Feature("search", "shop.search(query)", "search {folder} {query}", "search", "one_search"),
    Feature("segments", "shop.segments.summary()", "segments {folder}"),
    Feature("motivations", "shop.motivations.summary()", "motivations {folder}"),
    Feature(
        "forecast", "shop.motivations.forecast(customer)", "motivations {folder} --show forecast --customer {customer}"
    ),
    Feature("audience", "shop.audience(product)", "audience {folder} {product}"),
]
"""Asked of a saved shop."""

JOBS = [
    Feature("inspect", "bk.read(sales)", "inspect {sales}", peer="read"),
    Feature(
        "rules",
        "bk.itemsets(bk.read(sales), support, max_length=3)",
        "rules {sales} --itemsets --min-support {support} --max-length 3 --out {out}",
        peer="itemsets",
    ),
    Feature("everyone", "shop.recommend()", "recommend {folder} --out {out}", peer="all_lists"),
    Feature("coupons", "shop.coupons(offers, stock=100)", "campaign coupons {folder} {offers} --stock 100 --out {out}"),
    Feature("evaluate", "bk.evaluate(sales, effort='quick')", "evaluate {sales} --effort quick"),
    Feature("update", "bk.load(folder).update(later).save(copy)", "update {copy} {later}"),
    Feature("forget", "bk.load(folder).forget(customer).save(copy)", "forget {copy} {customer}"),
]
"""Work over all the sales. `copy` is a fresh copy of the saved shop."""

PEERS_OF_PARTS = {
    "motivations": "topics",
    "reorder": "boosting",
    "discovery": "factors",
    "affinity": "neighbours",
    "segments": "clusters",
    "search": "index",
}


@dataclass
class Case:
    title: str
    sales: Path
    later: Path
    """The next export: the same sales, and a few more."""
    folder: Path
    copy: Path
    offers: Path
    out: Path
    support: float
    asked: list[tuple[str, str, str, str]]

    def question(self, number=0):
        return vars(self) | dict(zip(("customer", "product", "other", "query"), self.asked[number], strict=True))


def prepare(size, scratch):
    """Write the exports, and choose whom and what to ask about."""
    import polars as pl

    import basketry as bk

    sales, later = {"small": _small, "large": _large}[size](scratch)
    data = bk.read(sales)
    lines = data.to_frame().drop_nulls("customer").select("customer", "product")
    lines = lines.join(data.products.filter("merchandise").select("product", "name"), on="product").drop_nulls()
    some = lines.sort("customer", "product").sample(ASKED, with_replacement=True, seed=0, shuffle=True)
    query = pl.col("name").str.to_lowercase().str.extract_all(r"\w+").list.tail(2).list.join(" ")
    asked = some.select("customer", "product", other=pl.col("product").reverse(), query=query).rows()
    some.select("product").unique(maintain_order=True).head(50).write_csv(scratch / "offers.csv")
    title = f"{data.audit.rows:,} lines, {data.n_customers:,} customers and {data.n_products:,} products"
    paths = (scratch / name for name in ("shop", "copy", "offers.csv", "out.parquet"))
    return Case(title, sales, later, *paths, max(0.0005, 4 / data.n_baskets), asked)


def _small(scratch):
    """Whole histories of Online Retail's customers, apart from the wholesalers."""
    import polars as pl

    rows = pl.read_parquet(DATA / "online-retail" / "online_retail.parquet").drop_nulls("CustomerID")
    rows = rows.filter(pl.len().over("CustomerID") <= 100).sort("CustomerID", maintain_order=True)
    rows = rows.head(SMALL + 100).sort("InvoiceDate", maintain_order=True)
    rows.head(SMALL).write_csv(scratch / "sales.csv")
    rows.write_csv(scratch / "later.csv")
    return scratch / "sales.csv", scratch / "later.csv"


def _large(scratch):
    """The Instacart sample as CSV files, at first without one customer in a hundred."""
    from scale import SAMPLE_LINES, export

    for name, share in ("sales", 0.985), ("later", 0.995):
        (scratch / name).mkdir(exist_ok=True)
        export(scratch / name, share * SAMPLE_LINES / 1e6)
    return scratch / "sales", scratch / "later"
