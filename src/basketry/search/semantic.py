"""Search by meaning: a small sentence model, run by onnxruntime, beside the words."""

from __future__ import annotations

import os
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from basketry.compute.pool import Pool
from basketry.compute.progress import log
from basketry.errors import BasketryError
from basketry.search.scoring import Hits
from basketry.search.settings import SENTENCE_MODEL
from basketry.storage.bundle import Bundle
from basketry.storage.files import expanded

NETWORKS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
BATCH, LONGEST, SCALE = 32, 48, 127
ENOUGH, WHOLE, TRAILING = 0.6, 0.85, 0.1
"""The weight of likeness rises from 0 to 1 as the matched share of the query falls from `ENOUGH` to 0.

Short of `WHOLE` it still fills up a short list, at a weight that keeps those products behind any match."""
LEAST_LIKENESS, NEIGHBOURS, SALES = 0.3, 100, 0.1


class Encoder:
    """Texts → vectors of unit length: the mean of the model's last layer."""

    def __init__(self, network: bytes, vocabulary: str) -> None:
        _require("onnxruntime", "tokenizers")
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            self._session = onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
            tokenizer = Tokenizer.from_str(vocabulary)
            tokenizer.padding = None
            self._tokenizer = tokenizer.compile()
            self.encode(["a test"])
        except Exception as error:  # Both libraries raise plain exceptions.
            cause = str(error).partition("\n")[0][:120]
            raise BasketryError(
                f"The sentence model cannot be run ({cause}): give one like {SENTENCE_MODEL}."
            ) from None

    def encode(self, texts: list[str]) -> np.ndarray:
        pieces = [self._tokenizer.encode(text).ids[:LONGEST] for text in texts]
        mask = np.arange(max(map(len, pieces))) < np.array([len(one) for one in pieces])[:, None]
        ids = np.zeros(mask.shape, dtype=np.int64)
        ids[mask] = np.concatenate(pieces)
        given = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {one.name: given[one.name] for one in self._session.get_inputs()})[0]
        sums = np.einsum("bt,btd->bd", mask.astype(np.float32), states)
        return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9)

    def knows(self, word: str) -> bool:
        """Whether it reads this as a word. Nonsense falls into many pieces, and is still near to something."""
        pieces = len(self._tokenizer.encode(word, add_special_tokens=False).ids)
        return word.isalpha() and len(word) > 2 and (pieces == 1 or len(word) >= 3 * pieces + 1)


class Meanings:
    """The model is kept with the products' vectors, so that a saved shop never needs a download."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    @classmethod
    def fit(cls, products: pl.DataFrame, folder: str | None, pool: Pool) -> Meanings:
        network, vocabulary = _download() if folder is None else _files(expanded(folder))
        self = cls({"network": np.fromfile(network, np.uint8), "vocabulary": np.fromfile(vocabulary, np.uint8)})
        self.bundle["vectors"] = self._read(_texts(products), pool)
        return self

    def update(self, earlier: pl.DataFrame, products: pl.DataFrame, pool: Pool) -> Meanings:
        """The same model's vectors for other products. A text that was among the earlier ones is not read again."""
        known, texts = {text: row for row, text in enumerate(_texts(earlier))}, _texts(products)
        rows = np.array([known.get(text, -1) for text in texts], dtype=np.int64)
        vectors, is_new = self.bundle["vectors"][rows], rows < 0
        if is_new.any():
            vectors[is_new] = self._read(texts.filter(is_new), pool)
        return Meanings(self.bundle | {"vectors": vectors})

    def _read(self, texts: pl.Series, pool: Pool) -> np.ndarray:
        encoder = self.encoder
        order = np.argsort(texts.str.len_bytes().to_numpy(), kind="stable")
        log.info(f"Reading the meaning of {len(texts):,} products, some hundreds a second on each core.")

        def encode(low: int) -> np.ndarray:
            vectors = encoder.encode(texts.gather(order[low : low + BATCH]).str.head(500).to_list())
            return np.round(vectors * SCALE / np.abs(vectors).max(axis=1, keepdims=True)).astype(np.int8)

        return np.concatenate(list(pool.map(encode, range(0, len(texts), BATCH))))[np.argsort(order)]

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.bundle["network"].tobytes(), self.bundle["vocabulary"].tobytes().decode(errors="replace"))

    @cached_property
    def _vectors(self) -> np.ndarray:
        vectors = self.bundle["vectors"].astype(np.float32)
        vectors /= np.sqrt(np.einsum("pd,pd->p", vectors, vectors))[:, None]
        return vectors

    def blend(
        self, text: str, hits: Hits, matched: float, k: int, eligible: np.ndarray, popularity: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """If the best hit `matched` too little of the query, the hits with new scores and then others alike."""
        product, score = np.array(hits.product, dtype=np.int64), np.array(hits.score)
        if matched >= (ENOUGH if len(product) >= k else WHOLE) or not any(map(self.encoder.knows, text.split())):
            return product, score
        likeness = np.maximum(np.einsum("pd,d->p", self._vectors, self.encoder.encode([text])[0]), 0)
        is_near = eligible & (likeness >= LEAST_LIKENESS)
        is_near[product] = False
        near = np.flatnonzero(is_near)
        near = near[np.argsort(-likeness[near], kind="stable")[:NEIGHBOURS]]
        weight, appeal = max(1 - matched / ENOUGH, 0), likeness + SALES * popularity
        return np.r_[product, near], np.r_[score + weight * appeal[product], max(weight, TRAILING) * appeal[near]]


def _texts(products: pl.DataFrame) -> pl.Series:
    return products.select(pl.concat_str("name", "category", separator=", ", ignore_nulls=True)).to_series()


def _require(*modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise BasketryError('Search by meaning needs the extra semantic: pip install "basketry[semantic]".')


def _files(folder: Path) -> tuple[Path, Path]:
    network = next((folder / name for name in NETWORKS if os.path.isfile(folder / name)), None)  # noqa: PTH113
    if network is None or not (folder / TOKENIZER).is_file():
        raise BasketryError(f"{folder} holds no sentence model: give a folder with {TOKENIZER} and model.onnx.")
    return network, folder / TOKENIZER


def _download() -> tuple[Any, Any]:
    _require("onnxruntime", "tokenizers", "huggingface_hub")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(SENTENCE_MODEL, NETWORKS[0]), hf_hub_download(SENTENCE_MODEL, TOKENIZER)
    except Exception as error:  # Its errors have no common base across releases.
        raise BasketryError(
            f"{SENTENCE_MODEL} could not be downloaded ({type(error).__name__}): "
            "try again, or give its folder as --semantic-model."
        ) from None
