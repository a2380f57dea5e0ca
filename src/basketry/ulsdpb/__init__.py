"""The commands and files of the authors' ULSDPB package, on Basketry's engine."""

from basketry.ulsdpb import expfam
from basketry.ulsdpb.commands import Estimate, Start, estimate, initialize

__all__ = ["Estimate", "Start", "estimate", "expfam", "initialize"]
