"""What search knows of a language: its stemmer, its little words, and at which end of a name the head stands."""

import threading

import Stemmer

from basketry.errors import BasketryError

NONE = "none"
CODES = {
    "ar": "arabic", "ca": "catalan", "da": "danish", "de": "german", "el": "greek", "en": "english",
    "es": "spanish", "fi": "finnish", "fr": "french", "hi": "hindi", "hu": "hungarian", "id": "indonesian",
    "it": "italian", "nl": "dutch", "no": "norwegian", "pt": "portuguese", "ro": "romanian", "ru": "russian",
    "sv": "swedish", "tr": "turkish",
}  # fmt: skip
LITTLE_WORDS = {
    "english": ("and or the an of to by", "with without for in on from"),
    "german": ("und oder der die das", "mit ohne fur in im aus von"),
    "dutch": ("en of de het een", "met zonder voor in van"),
    "french": ("et ou le la les l d de du des", "avec pour a au aux en"),
    "spanish": ("y o el la los las de del", "con para en al"),
    "italian": ("e o il la le lo l d di del della", "con per in al alla"),
    "portuguese": ("e ou o os as de do da", "com para em"),
}
"""Those that only join words, and those that also open an aside: tuna *in* water is no water."""
HEAD_FIRST = {"arabic", "catalan", "french", "indonesian", "italian", "portuguese", "romanian", "spanish"}
"""Milk chocolate is chocolate, and so is *chocolat au lait*."""
COMPOUNDING = {"danish", "dutch", "finnish", "german", "hungarian", "norwegian", "swedish"}
"""*Vollmilch* is milk."""
NUMERALS = {"english": "one two three four five six seven eight nine ten eleven twelve"}


def language_named(name: object) -> str:
    plain = str(name).strip().lower()
    known = [*Stemmer.algorithms(), NONE]
    if (plain := CODES.get(plain, plain)) not in known:
        raise BasketryError(f"There is no language {name!r}: choose from {', '.join(known)}.")
    return plain


class Language:
    def __init__(self, name: str) -> None:
        joining, opening = LITTLE_WORDS.get(name, ("", ""))
        self.opening = frozenset(opening.split())
        self.little = self.opening | frozenset(joining.split())
        self.head_first = name in HEAD_FIRST
        self.compounds, self._is_english = name in COMPOUNDING, name == "english"
        self._numerals = {word: str(value) for value, word in enumerate(NUMERALS.get(name, "").split(), 1)}
        self._stemmer = None if name == NONE else Stemmer.Stemmer(name, 0)
        self._lock = threading.Lock()  # A stemmer has state.

    def singular(self, word: str) -> str:
        """The English stemmer parts shelves from shelf, and knives from knife."""
        if word.endswith(("elves", "alves", "eaves", "oaves", "arves")) and not word.endswith("valves"):
            return word[:-3] + "f"
        return word[:-3] + "fe" if word.endswith("knives") else word

    def is_plural(self, one: str, other: str) -> bool:
        """Whether two words of one stem differ only in number. "Nails" is closer to "nail" than "nailing" is."""
        return not self._is_english or (one.endswith("s") != other.endswith("s") and abs(len(one) - len(other)) < 3)

    def stems(self, words: list[str]) -> list[str]:
        words = [self.singular(word) for word in words] if self._is_english else words
        with self._lock:
            stems = self._stemmer.stemWords(words) if self._stemmer else words
        return [self._numerals.get(word, stem) for word, stem in zip(words, stems, strict=True)]
