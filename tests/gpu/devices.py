"""Devices for a test to run on. Give the fixture `device` some of them with `on`."""

import sys
from contextlib import contextmanager

import pytest

from basketry.compute.device import on_device, open_device
from basketry.errors import BasketryError
from tests.gpu import emulator


def on(*names):
    return pytest.mark.parametrize("device", names, indirect=True)


ON_ALL, ON_GPUS = on("cpu", "emulated", "cuda"), on("emulated", "cuda")


@contextmanager
def available(name):
    """What `device=` takes to reach the device in the block. Skips the test where there is no such device."""
    with pytest.MonkeyPatch.context() as patch:
        if name == "emulated":
            if not emulator.COMPILER:
                pytest.skip("There is no C++ compiler to emulate a GPU with")
            patch.setitem(sys.modules, "cupy", emulator)
            name = "cuda"
        try:
            open_device(name)
        except BasketryError as error:
            pytest.skip(str(error).partition(":")[0])
        yield name


@contextmanager
def running_on(name):
    with available(name) as setting, on_device(setting):
        yield open_device(setting)
