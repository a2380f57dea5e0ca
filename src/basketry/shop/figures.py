"""Figures as reasons spell them."""


def share(part: float) -> str:
    return f"{part:.0%}" if part >= 0.0995 else f"{part:.1%}" if part >= 0.001 else "under 0.1%"
