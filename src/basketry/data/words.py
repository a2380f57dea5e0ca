"""The one tokeniser: product names and queries as words, numbers and measures, however they were typed."""

import html
import re
import unicodedata
from functools import lru_cache

BREAK = ","
"""Stands for the punctuation that ends a part of a name: a comma, a bracket, a dash between spaces."""

_SPELLINGS = {
    "in": 'in inch inches "',
    "ft": "ft foot feet '",
    "yd": "yd yds yard yards",
    "mm": "mm millimeter millimeters millimetre millimetres",
    "cm": "cm centimeter centimeters centimetre centimetres",
    "m": "m meter meters metre metres",
    "oz": "oz ounce ounces floz",
    "lb": "lb lbs pound pounds",
    "mg": "mg milligram milligrams",
    "g": "g gr gram grams gramm",
    "kg": "kg kilo kilos kilogram kilograms",
    "ml": "ml milliliter milliliters millilitre millilitres",
    "l": "l ltr liter liters litre litres",
    "gal": "gal gals gallon gallons",
    "qt": "qt quart quarts",
    "pt": "pt pint pints",
    "cuft": "cuft cf",
    "sqft": "sqft",
    "v": "v volt volts",
    "w": "w watt watts",
    "amp": "amp amps ampere",
    "hp": "hp horsepower",
    "ga": "ga gauge",
    "pk": "pk pack packs ct count",
    "pc": "pc pcs piece pieces",
    "%": "% percent pct",
}
UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_SIZES = (
    {"in": 1, "ft": 12, "yd": 36},
    {"mm": 1, "cm": 10, "m": 1000},
    {"oz": 1, "lb": 16},
    {"oz": 1, "pt": 16, "qt": 32, "gal": 128},
    {"mg": 1, "g": 1000, "kg": 1_000_000},
    {"ml": 1, "l": 1000},
)

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han: each character is a word.
_LETTER = rf"(?:[^\W\d_{_UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])"  # Indic vowel signs are no letters to `\w`.
_NUMBER = (
    r"[0-9]{1,3}[- ][0-9]{1,2}/(?:16|32|64|[2348])(?![0-9])|[0-9]+/[0-9]+|[0-9]+(?:[.,][0-9]+)*|(?<![\w.])\.[0-9]+"
)
_UNIT = r"(?:fl|fluid|cu|cubic|sq|square)\.? ?(?:oz|ounces?|ft|foot|feet)|" + "|".join(
    sorted(filter(str.isalpha, UNITS), key=len, reverse=True)
)
_TOKEN = re.compile(
    rf"""([a-z]+(?!{_LETTER})|{_LETTER}+|[{_UNSPACED}])"""
    rf"""|({_NUMBER})(?:[- ]?((?:{_UNIT})(?=x ?[0-9]|[^\w']|$)|%|"|'(?![a-z]\b)))?(?:\.? ?[x*] ?(?=\.?[0-9]))?"""
    r"""|[,;:(\[|]| [-/] |\bw/"""
)
_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200b-\u200d\ufeff]")
_PLAIN = str.maketrans(
    dict.fromkeys("’‘`´′", "'")
    | dict.fromkeys("“”„″", '"')
    | dict.fromkeys("‐‑–—", "-")
    | dict.fromkeys("™®©", " ")
    | {one: " " + unicodedata.normalize("NFKD", one).replace("⁄", "/") for one in "½⅓⅔¼¾⅛⅜⅝⅞"}
    | {"×": "x", "⁄": "/", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"}
)
_APOSTROPHE = re.compile(r"'(?:(?<=[a-z]{2}')|(?<=[a-z0-9]')(?=[a-z]{1,2}\b))")


def fold(text: str) -> str:
    """Lower case, without accents, HTML entities or typographers' signs."""
    text = (html.unescape(text) if "&" in text else text).casefold()
    if text.isascii():
        return text
    bare = _MARKS.sub("", unicodedata.normalize("NFKD", text.translate(_PLAIN)))
    return unicodedata.normalize("NFC", bare).casefold()


def tokens(text: str) -> list[str]:
    """Words, `BREAK`s, numbers and measures: `1/2"`, `½ inch` and `.5in` are all "0.5 in", and `2x4` is "2", "4"."""
    text = fold(text)
    if "'" in text:
        text = _APOSTROPHE.sub("", text.replace("''", '"'))
    return [word or (_measure(number, unit) if number else BREAK) for word, number, unit in _TOKEN.findall(text)]


def is_number(token: str) -> bool:
    """Whether it is a number or a measure."""
    return "0" <= token[0] <= "9"


def in_other_units(measure: str) -> list[str]:
    """The same amount in the other units of its system: "6 ft" is "72 in" and "2 yd"."""
    number, _, unit = measure.partition(" ")
    if not number.replace(".", "", 1).isdigit():
        return []
    return [
        f"{float(number) * sizes[unit] / size:.6g} {other}"
        for sizes in _SIZES
        for other, size in sizes.items()
        if unit in sizes and other != unit
    ]


@lru_cache(1 << 14)
def _measure(number: str, unit: str) -> str:
    if unit and unit not in UNITS:
        unit = "floz" if unit.startswith("fl") else unit[:2] + "ft"
    return f"{_value(number)} {UNITS[unit]}" if unit else _value(number)


def _value(number: str) -> str:
    """One spelling for each amount. What is no proper fraction, as in 12/2 wire, stays as it is."""
    if parts := re.fullmatch(r"(?:(\d+)[- ])?(\d\d?)/(\d\d?)", number):
        whole, above, below = (int(part or 0) for part in parts.groups())
        return f"{whole + above / below:.6g}" if above < below else number.replace(" ", "-")
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", number):
        number = number.replace(",", "")
    digits, _, decimals = number.replace(",", ".").partition(".")
    return f"{digits or 0}.{decimals}".rstrip("0").rstrip(".") if decimals else digits
