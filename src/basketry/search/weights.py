"""The constants of the ranking. A product that has every word of the query in its name starts from a score of 1."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Weights:
    """Those of the text were chosen on half of Home Depot's queries; those of sales and shelves, by reading lists."""

    # What a word of the query weighs: its inverse document frequency to this power, times the factor of its kind.
    rarity: float = 0.4
    number: float = 0.8
    measure: float = 0.9
    most_for_amount: float = 0.9
    """Of the weightiest word, however rare the amount: "12 oz coffee" is coffee before it is 12 oz."""
    typo: float = 0.75
    wild: float = 0.5
    unfinished_little: float = 0.3

    # The share of that which another word earns in its place.
    plural: float = 0.97
    same_stem: float = 0.6
    bare_number: float = 0.6
    other_unit: float = 0.85
    compound: float = 0.95
    longer: float = 0.5
    same_root: float = 0.35
    shorter: float = 0.4
    ending: float = 0.45
    kin_at_home: float = 0.6
    other_typo: float = 0.8
    slip: float = 0.45
    variant: float = 0.9
    completion: float = 0.95

    # And the share by where it stands.
    aside: float = 1.0
    brand: float = 1.0
    category: float = 0.7
    department: float = 0.5
    shelved: float = 0.15
    head: float = 0.03

    # What is added.
    same_head: float = 0.17
    """Sales favour "Sea Salt Chips" for "salt", so the query's head should be the name's.

    Without sales this counts only in a catalogue of short names, as the head of a long one is often mistaken."""
    short_name: int = 6
    adjacent: float = 0.1
    implied: float = 0.9
    """Of the weight of a missing word, times the mean root of the chance of it beside each of the product's own."""
    near: float = 0.02
    coverage: float = 0.16
    sales: float = 0.3
    own: float = 0.3

    # The best matches vote, by their sales, for a category and for the word that heads a name.
    category_vote: float = 0.25
    unsold_category_vote: float = 0.1
    head_vote: float = 0.03
    vote_reach: float = 0.4

    full_shelf: float = 0.25
    """A category stands for a word that heads this share of its names."""
    least: float = 0.15
    """A product that matches less of the query than this is not listed."""
