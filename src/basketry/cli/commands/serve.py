"""`basketry serve`: the web app and the JSON API."""

from dataclasses import dataclass
from pathlib import Path

from basketry.cli.options import flags
from basketry.web.settings import ServeSettings


@flags("Serving", 1)
@dataclass(kw_only=True)
class Serving(ServeSettings):
    pass


def serve(dir: Path, /, *, serving: Serving | None = None) -> None:
    """
    Parameters
    ----------
    dir
        The folder of a saved shop. A new save there is taken up by itself.
    """
    settings = vars(serving or Serving())
    from basketry.web import server

    server.serve(dir, **settings)
