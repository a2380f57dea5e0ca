"""`basketry motivations`: the reasons why people shop."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from basketry.cli.tables import Output
from basketry.errors import require_whole

FORMATS = {"share": ".1%", "probability": ".2%", "lift": ".1f", "purchases": ",.0f"}


def motivations(
    dir: Path,
    /,
    *,
    show: Literal["summary", "products", "categories", "timeline"] = "summary",
    k: Annotated[int, Parameter(name="-k")] = 10,
    output: Output | None = None,
) -> None:
    """
    Parameters
    ----------
    dir
        The folder of a saved shop.
    show
        A row for each motivation, or its typical products, its typical categories, or its share in each period.
    k
        How many products or categories to list for each motivation.
    """
    from basketry.shop.shop import load

    require_whole("-k", k, 1)
    output = output or Output()
    output.check()
    model = load(dir).motivations
    tables = {
        "summary": model.summary,
        "products": lambda: model.typical_products(k),
        "categories": lambda: model.typical_categories(k),
        "timeline": model.timeline,
    }
    output.deliver(tables[show](), FORMATS)
