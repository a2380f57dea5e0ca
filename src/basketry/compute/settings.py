"""The settings that every computation shares."""

from dataclasses import dataclass

from basketry.errors import require_whole


@dataclass(kw_only=True)
class RunSettings:
    """How to compute.

    Parameters
    ----------
    seed
        Fixes every random choice. A seed gives the same result on any number of threads.
    threads
        How many CPU threads to use. By default, all that are available.
    """

    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        require_whole("seed", self.seed, 0)
        if self.threads is not None:
            require_whole("threads", self.threads, 1, 1_024)
