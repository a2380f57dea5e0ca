import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from basketry.data.words import BREAK, tokens


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (['1/2"', "½ inch", ".5in", "1/2 in.", "0.50-Inch", "1/2''"], ["0.5 in"]),
        (["1-1/2 ft", "1½'", "1 1/2 feet"], ["1.5 ft"]),
        (["12oz", "12 OZ.", "12 fl. oz", "12-ounce"], ["12 oz"]),
        (["2%", "2 %", "2 percent"], ["2 %"]),
        (["1,500-Watt", "1500w"], ["1500 w"]),
        (["1,5 l", "1.5L"], ["1.5 l"]),
        (["2x4", "2 X 4", "2×4", "2*4"], ["2", "4"]),
        (["2 in. x 4 in.", '2"x4"', "2inx4in"], ["2 in", "4 in"]),
        (["12/2 wire"], ["12/2", "wire"]),
        (["Jalapeño", "JALAPENO™", "jalapen\u0303o"], ["jalapeno"]),
        (["Ben & Jerry's", "Ben &amp; Jerry&#39;s", "ben jerry’s"], ["ben", "jerrys"]),
        (["l'huile"], ["l", "huile"]),
        (["Weißwürste"], ["weisswurste"]),
        (["Milk, whole", "Milk (whole)", "Milk - whole"], ["milk", BREAK, "whole"]),
        (["牛奶 1l"], ["牛", "奶", "1 l"]),
        (["दूध"], ["दूध"]),
    ],
)
def test_spellings_of_one_thing_have_the_same_tokens(spellings, expected):
    assert [tokens(text) for text in spellings] == [expected] * len(spellings)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text() | st.text("0123/.,-x\"' inftoz½%&#;"))
def test_no_token_is_empty(text):
    assert all(tokens(text))
