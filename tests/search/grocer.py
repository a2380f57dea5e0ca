"""A small grocer whose names mislead a search that only counts words."""

import polars as pl

# id, name, brand, category, baskets
GOODS = [
    ("1", "Baking Soda", "Arm", "baking", 6),
    ("2", "Sparkling Lemon Lime Soda", "Fizz", "soft drinks", 30),
    ("3", "Classic Diet Cola Soda", "Fizz", "soft drinks", 20),
    ("4", "Evaporated Milk", "Dale", "baking", 2),
    ("5", "Organic Fresh Whole Milk", "Dale", "milk", 40),
    ("6", "Reduced Fat 2% Milk", "Dale", "milk", 20),
    ("7", "Milk Chocolate", "Coco", "sweets", 15),
    ("8", "Chocolate Milk", "Dale", "milk", 10),
    ("9", "Chicken Breasts", None, "poultry", 12),
    ("10", "Vanilla Ice Cream", "Dale", "frozen", 9),
    ("11", "Cream with Ice Crystals", None, "frozen", 9),
    ("12", "Jalapeño Peppers 12 oz", None, "vegetables", 3),
    ("13", "Jalapeño Peppers 24 oz", None, "vegetables", 5),
    ("14", "Cheesecake", None, "frozen", 0),
    ("15", "7 Up", None, "soft drinks", 4),
    ("16", "Sheep Yoghurt", None, "yogurt", 1),
    ("17", "Pancake Batter", None, "baking", 1),
    ("18", "Bread Knife", None, "kitchen", 1),
    ("POST", "Postage", None, None, 25),
    *((f"Y{at}", f"{kind} Yogurt", None, "yogurt", 8 + at) for at, kind in enumerate(["Fig", "Plum", "Nut", "Greek"])),
    *((f"B{at}", f"{kind} Butter", None, "butter", 5) for at, kind in enumerate(["Irish", "Salted", "Sweet", "Goat"])),
]
PRODUCTS = pl.DataFrame(
    [row[:4] for row in GOODS], ["product", "name", "brand", "category"], orient="row"
).with_columns(
    in_stock=pl.col("product") != "3",
    EAN=pl.when(pl.col("product") == "9").then(pl.lit("0036000291452")),
)
SALES = pl.DataFrame(
    [("ann" if row[0] == "6" and at < 4 else "bob", f"{row[0]}-{at}", row[0]) for row in GOODS for at in range(row[4])],
    ["customer", "basket", "product"],
    orient="row",
)
