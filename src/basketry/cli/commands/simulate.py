"""`basketry simulate`: made-up shops whose truth is known."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from basketry.cli.options import flags
from basketry.cli.tables import print_table
from basketry.cli.terminal import printable
from basketry.compute.progress import log
from basketry.simulate.influence.settings import InfluenceSettings
from basketry.simulate.store.settings import StoreSettings
from basketry.storage.files import expanded, require_empty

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
    from basketry.simulate.store.simulator import simulate_store

    out = expanded(out)
    require_empty(out)
    simulated = simulate_store(**vars(size or Size()))
    simulated.save(out)
    print(printable(f"Wrote {len(simulated.sales):,} lines, and the truth, to {out}. To fit them:"))
    covariates = "--trip-columns promotion --trip-columns trip_noise"
    print(printable(f"basketry fit {_inputs(out)} {covariates} --out shop"))


@flags("The population", 1)
@dataclass(kw_only=True)
class Population(InfluenceSettings):
    user_features: int = InfluenceSettings.user_features  # type: ignore[assignment]
    tout: Annotated[bool, Parameter(negative="--no-tout")] = InfluenceSettings.tout


@simulate.command
def influence(*, out: Path = Path("influence"), purchases: int = 20_000, population: Population | None = None) -> None:
    """Draw purchases by users and of items that influence each other, and see how well counting finds the similar ones.

    Parameters
    ----------
    out
        The folder for sales.csv, products.csv and customers.csv: new, empty, or holding an earlier run.
    purchases
        How many purchases to draw, repeats included.
    """
    from basketry.simulate.influence.simulator import Simulator, require_room

    require_room(out := expanded(out))
    simulator = Simulator(**vars(population or Population())).run(purchases)
    simulator.export(out)
    log.info(f"Wrote {len(simulator.sales):,} purchases to {out}. To fit them: basketry fit {_inputs(out)} --out shop")
    log.info("How well each method finds the ten most similar items, and users:")
    print_table(simulator.recovery(), {"precision": ".3f", "similarity": ".3f"})


def _inputs(out: Path) -> str:
    sales, products, customers = (shlex.quote(str(out / f"{name}.csv")) for name in ("sales", "products", "customers"))
    return f"{sales} --products {products} --customers {customers}"
