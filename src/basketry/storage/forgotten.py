"""The customers whom a shop has been told to forget, as salted hashes: enough to know one again, and no list of ids.

They have a file of their own, which outlives any one save and even a damaged manifest.
"""

from __future__ import annotations

import json
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path

from basketry.errors import BasketryError
from basketry.storage.files import replacing

FORGOTTEN = "forgotten.json"
FORMAT = "basketry-forgotten 1"


@dataclass(frozen=True)
class Forgotten:
    hashes: dict[str, frozenset[str]] = field(default_factory=dict)
    """By salt. There are several only where a shop was saved into another's folder."""

    def __bool__(self) -> bool:
        return any(self.hashes.values())

    def __or__(self, other: Forgotten) -> Forgotten:
        both = {salt: own | other.hashes[salt] for salt, own in self.hashes.items() if salt in other.hashes}
        return Forgotten(self.hashes | other.hashes | both)

    def among(self, ids: Iterable[str]) -> list[str]:
        """Those of the ids that are forgotten."""
        return [one for one in ids if any(_hash(one, salt) in own for salt, own in self.hashes.items())] if self else []

    def adding(self, ids: Iterable[str]) -> Forgotten:
        salt = min(self.hashes, default=secrets.token_hex(16))
        return self | Forgotten({salt: frozenset(_hash(one, salt) for one in ids)})

    @classmethod
    def read(cls, folder: Path) -> Forgotten:
        path = folder / FORGOTTEN
        try:
            content = json.loads(path.read_bytes())
            hashes = {salt: frozenset(own) for salt, own in content["hashes"].items()}
            marks = [*hashes, *(one for own in hashes.values() for one in own)]
            if content["format"] == FORMAT and all(len(bytes.fromhex(one)) == 16 for one in marks):
                return cls(hashes)
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
            pass
        raise BasketryError(
            f"{path}, which keeps forgotten customers out, cannot be read: restore it from a copy, or delete it and "
            "run basketry forget for them again."
        )

    def write(self, folder: Path) -> None:
        content = {"format": FORMAT, "hashes": {salt: sorted(own) for salt, own in sorted(self.hashes.items())}}
        with replacing(folder / FORGOTTEN) as draft:
            draft.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def _hash(customer: str, salt: str) -> str:
    return blake2b(customer.encode(errors="surrogateescape"), digest_size=16, salt=bytes.fromhex(salt)).hexdigest()
