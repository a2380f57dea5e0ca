"""Names, e-mails and addresses are never covariates."""

import re

import polars as pl

_ALWAYS = re.compile(
    r"e ?mail|address|adresse|direccion|street|stra(ss|ß)e|post ?(al ?)?code|phone|telefon|passw|latitude|longitude"
    r"|(sur|fore|vor|nach|familien|(first|last|full|user|nick|customer) ?)name|apellido|pr[eé]nom|birth ?(day|date)"
    r"|\b(mail|addr|zip|zipcode|plz|city|town|mobile|tel|fax|ip|iban|ssn|dob|fname|lname|date of birth)\b"
)
_NAME = {"name", "names", "nom", "nombre", "naam", "nome"}
_THINGS = {"store", "branch", "shop", "region", "country", "state", "segment", "group", "tier", "plan", "channel"}
_THINGS |= {"source", "campaign", "promotion", "discount", "day", "month", "level", "type"}


def words(column: str) -> list[str]:
    """The words of a column's name, however they are joined: "firstName2" has first, name and 2."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"([a-z])([A-Z])", r"\1 \2", column).lower())


def is_personal(column: pl.Series) -> bool:
    """Whether a column identifies people, by its name or because it holds e-mail addresses."""
    parts = words(column.name)
    # A yes-or-no column, such as "accepts email", identifies nobody whatever its name.
    if column.dtype == pl.Boolean or _is_flag(column):
        return False
    if _ALWAYS.search(" ".join(parts)) or (_NAME & set(parts) and not _THINGS & set(parts)):
        return True
    return column.dtype == pl.String and column.str.contains(r"\S@\S+\.\w").any()


def _is_flag(column: pl.Series) -> bool:
    values = column.drop_nulls().unique().head(5).cast(pl.String).str.to_lowercase()
    return values.is_in(["yes", "no", "y", "n", "true", "false", "0", "1", "0.0", "1.0"]).all()
