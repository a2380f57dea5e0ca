"""`basketry simulate`: made-up shops whose truth is known."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from cyclopts import App

from basketry.cli.options import flags
from basketry.cli.terminal import printable
from basketry.simulate.settings import StoreSettings
from basketry.storage.files import require_empty

simulate = App(name="simulate", help="Make up a shop whose truth is known.")


@flags("The store", 1)
@dataclass(kw_only=True)
class Size(StoreSettings):
    pass


@simulate.command
def store(*, out: Path = Path("store"), size: Size | None = None) -> None:
    """Draw customers, dated trips and purchases from the motivation model.

    Parameters
    ----------
    out
        A new or empty folder, for sales.csv, products.csv, customers.csv and truth/.
    """
    from basketry.simulate.store import simulate_store

    out = out.expanduser()
    require_empty(out)
    simulated = simulate_store(**vars(size or Size()))
    simulated.save(out)
    sales, products, customers = (shlex.quote(str(out / f"{name}.csv")) for name in ("sales", "products", "customers"))
    print(printable(f"Wrote {len(simulated.sales):,} lines, and the truth, to {out}. To fit them:"))
    covariates = "--trip-columns promotion --trip-columns trip_noise"
    print(printable(f"basketry fit {sales} --products {products} --customers {customers} {covariates} --out shop"))
