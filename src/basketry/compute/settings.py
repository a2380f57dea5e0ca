"""The settings that every computation shares."""

from dataclasses import dataclass
from typing import Literal, get_args

from basketry.errors import BasketryError, require_whole

DeviceName = Literal["cpu", "cuda"]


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


@dataclass(kw_only=True)
class DeviceSettings(RunSettings):
    """How to compute, where a GPU can help.

    Parameters
    ----------
    device
        With cuda, an NVIDIA GPU fits motivations and BPRH, and ranks the products of factor models. By default, cpu.
    """

    device: DeviceName | None = None

    def __post_init__(self) -> None:
        RunSettings.__post_init__(self)
        if self.device not in (None, *get_args(DeviceName)):
            raise BasketryError(f"There is no device {self.device!r}: choose cpu or cuda.")
        if self.device == "cuda":
            from basketry.compute.gpu import open_gpu

            open_gpu()


@dataclass(kw_only=True)
class FitSettings(DeviceSettings):
    """How to compute a shop.

    Parameters
    ----------
    cluster
        The address of a Dask scheduler, such as tcp://HOST:8786, whose workers then hold the sales and do the work.
    """

    cluster: str | None = None

    def __post_init__(self) -> None:
        if self.cluster is not None and self.device == "cuda":
            raise BasketryError("A cluster computes on CPUs: leave out --cluster or --device.")
        DeviceSettings.__post_init__(self)
