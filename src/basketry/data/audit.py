"""The account of a file's rows: each one is kept, or dropped for a reason."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Audit:
    """What a reader made of its input."""

    source: str = ""
    """The input's name, without its folder and without any password."""
    lines: int = 0
    """Rows kept."""
    dropped: dict[str, int] = field(default_factory=dict)
    """Reason → rows."""
    columns: dict[str, str] = field(default_factory=dict)
    """Role → the column that plays it."""
    notes: list[str] = field(default_factory=list)
    """Sentences on what was assumed or noticed."""

    @property
    def rows(self) -> int:
        """Rows in the input."""
        return self.lines + sum(self.dropped.values())
