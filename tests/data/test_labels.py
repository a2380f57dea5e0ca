import polars as pl
import pytest

import basketry as bk
from basketry.data.labels import customers_of

SALES = pl.DataFrame({"customer": list("abcd"), "basket": list("1234"), "product": list("wxyz")})
PEOPLE = {"customer": list("abcd"), "Town": ["Ely", "ely", "Rye", None], "kids": [1, 2, 2, None]}


@pytest.mark.parametrize(
    ("segment", "members"),
    [("Town=Ely", "a"), ("town = ELY ", "ab"), ("kids=2", "bc"), ("gold", "ad"), ("segment=a=b", "b"), (7, "c")],
)
def test_a_label_marks_its_customers(segment, members):
    data = bk.read(SALES, customers=pl.DataFrame(PEOPLE | {"segment": ["gold", "a=b", "7", "gold"]}))
    assert "".join(data.customers["customer"].filter(customers_of(data, segment))) == members


@pytest.mark.parametrize(
    ("people", "segment", "message"),
    [(None, "town=Ely", "--customers"), (PEOPLE, "gold", "one of Town, kids"), (PEOPLE, "kids=3", "one of 1, 2")],
)
def test_an_unknown_label_is_refused_with_the_choices(people, segment, message):
    with pytest.raises(bk.BasketryError, match=message):
        customers_of(bk.read(SALES, customers=people and pl.DataFrame(people)), segment)
