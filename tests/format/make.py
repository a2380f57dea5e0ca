"""Make the saved shop that later releases must open, and record its answers: `python -m tests.format.make`.

It replaces the folder of the current format version, and no other. Once a version is released, leave its folder alone.
"""

import json
import tarfile
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import basketry as bk
from basketry.ranker.learner import RECIPES
from basketry.storage.manifest import VERSION

HERE = Path(__file__).parent


def answers(shop):
    """Something from every part, as rows. Reasons may be reworded."""
    customer, other = shop.data.customers["customer"][:2]
    one, two = shop.data.products["product"][:2]
    tables = {
        "sales": shop.data.to_frame().sort("customer", "time", "product").head(5),
        "motivations": shop.motivations.summary(),
        "effects": shop.motivations.effects().head(3),
        "forecast": shop.motivations.forecast([customer]),
        **{shelf: shop.recommend([customer, other], shelf, 3) for shelf in ("buy-again", "next-basket", "discover")},
        "ratings": shop.recommend(shelf="discover", ratings={one: 5}, k=3),
        **{by: shop.related([one, two], by, 3) for by in ("cart", "llr", "similar")},
        "segments": shop.segments.summary(),
        "placed": shop.segments.place([one, two]),
        "search": shop.search(shop.data.products["name"][0], 3),
        "audience": shop.audience(one, 3, control=0).table,
        "quality": shop.quality.evaluation.summary().head(2),
    }
    return {name: json.loads(table.drop("reason", strict=False).write_json()) for name, table in tables.items()}


def make(folder):
    """Large enough that every model learns, with narrow networks so that the archive stays small."""
    RECIPES["default"] = replace(RECIPES["default"], networks=2, hidden=(16, 16), rounds=5)
    store = bk.simulate_store(n_customers=90, n_products=45, n_motivations=3, trips=10, basket_size=6, days=120)
    sales = store.sales.select("customer", "basket", "time", "product")
    shop = bk.fit(sales, products=store.products, customers=store.customers.select("customer", "age"), n_motivations=3)
    assert shop.reorder.learnt and shop.discovery.learnt
    folder.mkdir(exist_ok=True)
    with TemporaryDirectory() as scratch:
        shop.save(saved := Path(scratch, "shop"))
        with tarfile.open(folder / "shop.tar.xz", "w:xz") as archive:
            for path in sorted(saved.iterdir()):
                if path.name not in ("report.html", ".basketry.lock"):
                    archive.add(path, path.name, filter=lambda one: one.replace(uname="", gname="", deep=False))
        lines = [f"{json.dumps(name)}: {json.dumps(rows)}" for name, rows in answers(bk.load(saved)).items()]
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    make(HERE / f"v{VERSION}")
