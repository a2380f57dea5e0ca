"""Database URLs, and keeping their passwords out of everything that is shown or saved."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, unquote_plus

from basketry.errors import BasketryError

EXAMPLE = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
TO_READ = "end the input's URL with ?table=NAME to read a table"
URL = re.compile(r"\s*[A-Za-z][\w+:.-]*://|\s*(?i:postgres)[\w+]*:/")
"""A path object leaves only one of the two slashes."""
POSTGRES = re.compile(r"(?is)(?:jdbc:)?postgres(?:ql)?(?:\+\w+)?:/{1,2}(.*)")
HOST = re.compile(r"(\[[\w:.%]+\]|[\w.%-]*)(:[0-9]{1,5})?")
_concealed: dict[str, str] = {}


def is_url(source: object) -> bool:
    return bool(URL.match(str(source)))


def hide(text: str, mask: str = "***") -> str:
    """The text without whatever may be a password. It errs towards hiding more."""
    spans = [found.span(1) for found in re.finditer(r"(?is)(?:password|passwd|pwd)\s*(?:=|%3d)(.+)", text)]
    if found := re.search(r"(?s):/+[^:/]*:(.+)@|:/+[^:/\[]*:(?![0-9]*(?:[/?,]|$))(.+)", text):
        spans.append(found.span(found.lastindex or 0))
    if len(spans) == 2 and spans[1][1] < spans[0][0]:
        return hide(text[: spans[0][0]], mask) + mask
    return text[: min(spans)[0]] + mask + text[max(end for _, end in spans) :] if spans else text


def conceal(argument: str) -> str:
    """A command's argument with stars for its password, which only `parse_address` can look up again.

    The parser and the commands never hold the password, so none of their messages can repeat it.
    """
    flag = found[0] if (found := re.match(r"--[\w-]+=", argument)) else ""
    value, mask = argument.removeprefix(flag), "***"
    is_connection = ":/" in value or re.match(r"(?i)\s*(host|server|dbname|user|port|password)\s*=.*[ ;]\w+\s*=", value)
    if not is_connection or hide(value) == value or re.match(r"(?i)\s*(select|with)\s", value):
        return argument
    while _concealed.setdefault(hide(value, mask), value) != value:
        mask += "*"
    return flag + hide(value, mask)


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)
    """What libpq is given."""
    table: str | None
    query: str | None = field(repr=False)


def malformed() -> BasketryError:
    """It quotes nothing, since any part of a broken URL may be the password."""
    return BasketryError(
        f"The database URL cannot be understood: write it like {EXAMPLE}?table=NAME, and percent-encode any ? or & "
        "in the password."
    )


def parse_address(text: str) -> Address:
    """Split off `table` and `query`. A password may be percent-encoded or typed as it is."""
    if not (found := POSTGRES.fullmatch(_concealed.get(text, text).strip())):
        raise BasketryError(f"Only PostgreSQL is reached by URL: give a file, or a URL like {EXAMPLE}.")
    head, *pairs = re.split(r"\?(?=\w+=)", found[1], maxsplit=1)
    login, at, place = head.rpartition("@")
    hosts, _, database = place.partition("/")
    if re.search(r"[=&;?#]", database) or not all(HOST.fullmatch(host) for host in hosts.split(",")):
        raise malformed()
    options = dict(pair.split("=", 1) for pair in re.split(r"[&?;](?=\w+=)", pairs[0])) if pairs else {}
    table, query = options.pop("table", None), options.pop("query", None)
    if query and " " not in query:
        query = unquote_plus(query)
    login = ":".join(map(_encoded, login.split(":", 1)))
    rest = "&".join(f"{name}={_encoded(value)}" for name, value in options.items())
    return Address(f"postgresql://{login}{at}{place}{'?' * bool(rest)}{rest}", table and unquote(table), query)


def _encoded(text: str) -> str:
    return re.sub(r"%25(?=[0-9A-Fa-f]{2})", "%", quote(text, safe="", errors="surrogateescape"))
