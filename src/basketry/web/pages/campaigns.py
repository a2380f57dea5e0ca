"""The campaign page: offers and caps in, a preview and the list's files out."""

from __future__ import annotations

import re
import secrets
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import BaseModel, Field, ValidationError

from basketry.campaigns.flyer import LONGEST, USUAL_DAYS
from basketry.campaigns.result import Campaign
from basketry.campaigns.settings import RECORD, Buyers, Maximise
from basketry.errors import BasketryError
from basketry.readers.formats.archive import is_workbook, open_zip
from basketry.readers.formats.opening import EMPTY_ZIP, ZIP
from basketry.readers.formats.textfile import GZIP
from basketry.readers.offers import read_offers
from basketry.report.panels import Panel, Row
from basketry.report.wording import calm, counted, number
from basketry.shop.campaigns import MOST_EACH, PART
from basketry.shop.parts import PARTS
from basketry.shop.shop import Shop
from basketry.storage.export import write_table
from basketry.web.edition import Edition, examples
from basketry.web.schema import sentence
from basketry.web.settings import MAX_OFFER_ROWS, MAX_PAIRS, MAX_UNPACKED, MAX_UPLOAD
from basketry.web.work import notes

KEPT, SHOWN, BARS = 4, 15, 8
FILES = {
    ".csv": "text/csv",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    RECORD: "application/json",
}
Uploads = dict[str, tuple[str, bytes]]
"""Field → the file's name and bytes."""
Percent = Annotated[float, Field(ge=0, le=100)]


class Terms(BaseModel):
    """The form's fields. An empty one takes its default."""

    kind: Literal["on-sale", "coupons", "audience"] = "on-sale"
    typed: str = ""
    per_customer: int = Field(3, ge=1, le=MOST_EACH)
    min_chance: Percent = 5
    stock: int | None = Field(None, ge=0)
    budget: float | None = Field(None, ge=0, allow_inf_nan=False)
    maximise: Maximise = "relevance"
    size: int | None = Field(None, ge=1, le=10**9)
    buyers: Buyers = "both"
    segment: str | None = None
    start: str | None = None
    days: int | None = Field(None, ge=1, le=LONGEST)
    control: Percent = Field(10, le=90)
    wide: bool = False
    any_stock: bool = False
    columns: str = ""
    date_format: str | None = None
    decimal: str | None = None
    encoding: str | None = None


def campaigns(edition: Edition, fields: Mapping[str, str], uploads: Uploads | None = None) -> dict[str, Any]:
    """The empty form or, with `uploads`, the form that was sent and its preview."""
    shop = edition.shop
    lacks = [need.lack for need in PARTS[PART].requires if not need.is_met(shop.data)]
    context: dict[str, Any] = {
        "lack": next(iter(lacks), None),
        "terms": Terms.model_construct(),
        "preview": None,
        "mistake": None,
    }
    context |= {"has_dates": shop.data.clock.has_dates, "most_bytes": MAX_UPLOAD, "days": USUAL_DAYS}
    names = shop.segments.names if "segments" in shop.parts else []
    context["segments"] = {"": "Every segment"} | {name: name for name in names}
    try:
        context["terms"] = terms = Terms.model_validate({name: text for name, text in fields.items() if text.strip()})
        if uploads is not None:
            with notes() as noted:
                campaign = _run(shop, terms, uploads)
            context["preview"] = _preview(campaign) | {"key": _keep(edition, terms.kind, campaign)}
            context["notes"] = [note for note in dict.fromkeys(noted) if not note.startswith("Customers to mail")]
    except ValidationError as error:
        context["mistake"] = sentence(error.errors())
    except BasketryError as error:
        context["mistake"] = str(error)
    return context


def _run(shop: Shop, terms: Terms, uploads: Uploads) -> Campaign:
    typed = [line.strip() for line in terms.typed.splitlines() if line.strip()]
    with TemporaryDirectory(prefix="basketry-") as scratch:
        try:
            files = {field: _stored(Path(scratch, field), *upload) for field, upload in uploads.items()}
            settings: dict[str, Any] = {"start": terms.start, "days": terms.days, "control": terms.control / 100}
            settings |= {"do_not_contact": files.get("stop"), "encoding": terms.encoding, "segment": terms.segment}
            if terms.kind == "audience":
                _require_size(shop, len(typed), 1)
                return shop.audience(typed, terms.size, buyers=terms.buyers, **settings)
            if bool(typed) == ("offers" in files):
                fault = "There is both a file and a typed list" if typed else "There are no offers"
                raise BasketryError(f"{fault}: either choose a file, or type products or categories.")
            return _offer(shop, terms, files.get("offers") or pl.DataFrame({"product": typed}), settings)
        except BasketryError as error:
            raise BasketryError(re.sub(re.escape(scratch) + r"[\\/]\w+[\\/]", "", str(error))) from None


def _offer(shop: Shop, terms: Terms, offers: Any, settings: dict[str, Any]) -> Campaign:
    pairs = [pair.partition("=") for pair in re.split(r"[,;]\s*(?=\w+\s*=)", terms.columns) if pair.strip()]
    columns = {role.strip().lower(): name.strip() for role, _, name in pairs}
    reading: dict[str, Any] = {"columns": columns, "date_format": terms.date_format, "decimal": terms.decimal}
    sheet = read_offers(offers, encoding=terms.encoding, **reading)
    _require_size(shop, len(sheet.covers), len(sheet.offers))
    settings |= reading | {"wide": terms.wide, "in_stock": not terms.any_stock}
    if terms.kind == "on-sale":
        return shop.on_sale(offers, terms.per_customer, min_chance=terms.min_chance / 100, **settings)
    caps: dict[str, Any] = {"stock": terms.stock, "budget": terms.budget, "maximise": terms.maximise}
    return shop.coupons(offers, terms.per_customer, **caps, **settings)


def _require_size(shop: Shop, rows: int, offers: int) -> None:
    most = MAX_PAIRS // max(shop.data.n_customers, 1)
    if rows > MAX_OFFER_ROWS or offers > most:
        fault = (
            f"{rows:,} rows are over {MAX_OFFER_ROWS:,}"
            if rows > MAX_OFFER_ROWS
            else f"{offers:,} offers are over {most:,}"
        )
        raise BasketryError(f"{fault}, the limit of this page: use the command basketry campaign.")


def _stored(folder: Path, name: str, content: bytes) -> Path:
    """Under its own name, which messages quote. Nothing that is packed may grow without bounds."""
    folder.mkdir()
    path = folder / (re.sub(r"[^\w .()-]", "_", name)[-50:].strip(" .") or "upload")
    path.write_bytes(content)
    is_zip = content[:4] in (ZIP, EMPTY_ZIP)
    if content.startswith((GZIP, b"PAR1")) or (is_zip and not is_workbook(path)):
        raise BasketryError(f"{path.name} is an archive or a Parquet file: upload the table as CSV or Excel.")
    if is_zip:
        with open_zip(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
                raise BasketryError(f"{path.name} unpacks to over {MAX_UNPACKED // 10**6} MB: save its offers as CSV.")
    return path


def _keep(edition: Edition, kind: str, campaign: Campaign) -> str:
    """So that the files are of the very list that was previewed. They go with the edition, as forgetting needs."""
    edition.campaigns[key := secrets.token_hex(16)] = kind, campaign
    for old in list(edition.campaigns)[:-KEPT]:
        del edition.campaigns[old]
    return key


def _preview(campaign: Campaign) -> dict[str, Any]:
    table, chosen, offers = campaign.table, campaign.trial.customers, campaign.trial.offers["offer"]
    given = chosen.filter(~pl.col("control"))["offers"].explode(empty_as_null=False).to_numpy()
    counts = offers.gather(given).value_counts(name="n").sort("n", "offer", descending=[True, False])
    long = _long(table)
    names = dict(long.select("offer", "name").unique().iter_rows()) if "offer" in long.columns else {}
    rows = [Row(calm(names.get(offer, offer)), n, number(n)) for offer, n in counts.head(BARS).iter_rows()]
    headline = f"{len(counts):,} of {counted(len(offers), 'offer')} {'goes' if len(counts) == 1 else 'go'} to someone"
    note = "Customers who get each" + f", for the first {BARS}" * (len(counts) > BARS) + "."
    return {
        "mailed": int((~chosen["control"]).sum()),
        "held": int(chosen["control"].sum()),
        "sent": len(long),
        "purchases": long["score"].sum(),
        "cost": long["expected_cost"].sum() if "expected_cost" in long.columns else None,
        "by_offer": Panel("offers", "By offer", headline, note, rows=rows) if len(offers) > 1 and rows else None,
        "rows": long.head(SHOWN).to_dicts(),
    }


def _long(table: pl.DataFrame) -> pl.DataFrame:
    """A row for each offer, also where the list has one for each customer."""
    if "score_1" not in table.columns:
        return table
    names = [name for name in ("offer", "name", "score", "reason", "expected_cost") if f"{name}_1" in table.columns]
    ranks = [rank for rank in range(1, MOST_EACH + 1) if f"score_{rank}" in table.columns]
    parts = (table.select("customer", **{name: f"{name}_{rank}" for name in names}).with_row_index() for rank in ranks)
    return pl.concat(parts).drop_nulls("score").sort("index", maintain_order=True)


def download(edition: Edition, asked: Mapping[str, str]) -> tuple[str, str, bytes]:
    """A file's name, type and bytes."""
    (kind, campaign), ending = edition.campaigns.get(asked.get("key", ""), (None, None)), asked.get("as", "")
    if campaign is None or ending not in FILES:
        raise BasketryError("This list is no longer kept, or the shop has been updated since: preview it again.")
    return _file(kind, ending, campaign.trial.write if ending == RECORD else partial(write_table, campaign.table))


def example(edition: Edition, asked: Mapping[str, str]) -> tuple[str, str, bytes]:
    """A sheet of offers for this shop's best sellers."""
    ids, stock = examples(edition.shop, 5)[0], max(edition.sizes["customers"] // 10, 1)
    sheet = pl.DataFrame({"offer": [f"OFFER-{place + 1}" for place in range(len(ids))], "product": ids})
    sheet = sheet.with_columns(headline=pl.lit("50p off"), stock=stock, cost=0.5)
    return _file("offers", ".csv", partial(write_table, sheet))


def _file(stem: str, ending: str, write: Callable[[Path], None]) -> tuple[str, str, bytes]:
    with TemporaryDirectory(prefix="basketry-") as scratch:
        write(path := Path(scratch, stem + ending))
        return path.name, FILES[ending], path.read_bytes()
