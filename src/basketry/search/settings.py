"""The settings of search. The command line builds its flags and help from them."""

from dataclasses import dataclass
from os import PathLike, fspath

from basketry.errors import BasketryError

SENTENCE_MODEL = "Xenova/all-MiniLM-L6-v2"


@dataclass(kw_only=True)
class SearchSettings:
    """How to index the catalogue.

    Parameters
    ----------
    language
        The language of the product names, such as german or de, which chooses the stemmer; or none.
    semantic
        Also search by meaning, with a small sentence model that is downloaded from Hugging Face. It needs the extra
        semantic.
    semantic_model
        The same with the model in this folder (tokenizer.json and model.onnx), without any download.
    """

    language: str = "english"
    semantic: bool = False
    semantic_model: str | None = None

    def __post_init__(self) -> None:
        from basketry.search.language import language_named

        self.language = language_named(self.language)
        if not isinstance(self.semantic, bool):
            raise BasketryError(f"semantic is {self.semantic!r}: give True or False, and a folder as semantic_model.")
        if self.semantic_model is not None:
            if not isinstance(self.semantic_model, str | PathLike):
                raise BasketryError(f"semantic_model is {self.semantic_model!r}: give the path of a folder.")
            self.semantic_model = fspath(self.semantic_model)
