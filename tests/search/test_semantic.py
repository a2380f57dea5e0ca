"""The extra `semantic`. Its model is downloaded in CI; elsewhere it must be in Hugging Face's cache."""

import os
import shutil
from pathlib import Path

import polars as pl
import pytest

import basketry as bk
from basketry.search.semantic import NETWORKS, TOKENIZER, Encoder
from basketry.search.settings import SENTENCE_MODEL
from tests.search.grocer import PRODUCTS

CATALOGUE = pl.concat([PRODUCTS, pl.DataFrame({"product": "A", "name": "Aspirin Pain Reliever"})], how="diagonal")


@pytest.fixture(scope="module")
def model_folder():
    hub, in_ci = pytest.importorskip("huggingface_hub"), os.environ.get("CI") == "true"
    pytest.importorskip("onnxruntime")
    try:
        paths = [
            hub.hf_hub_download(SENTENCE_MODEL, name, local_files_only=not in_ci) for name in (TOKENIZER, NETWORKS[0])
        ]
    except Exception as error:
        pytest.skip(f"{SENTENCE_MODEL} cannot be had ({type(error).__name__}); with CI=true it is downloaded")
    return Path(paths[0]).parent


def test_meaning_finds_what_words_cannot_and_leaves_the_rest(model_folder, tmp_path):
    bk.fit(CATALOGUE, only="search", semantic_model=model_folder).save(tmp_path / "shop")
    shop, plain = bk.load(tmp_path / "shop"), bk.fit(CATALOGUE, only="search")
    assert plain.search("something for a headache").is_empty()
    assert shop.search("something for a headache").select("product", "reason").row(0) == ("A", "close in meaning")
    assert "A" not in shop.search("something for a headache", exclude="A")["product"]
    assert shop.search("whole milk").equals(plain.search("whole milk"))
    for query in ("choclate milk", "baking soda", "9", "xqzv wkkp", "asdfgh", "", "\ud800"):
        assert shop.search(query, 1)["product"].to_list() == plain.search(query, 1)["product"].to_list()


def test_an_update_keeps_the_model_and_reads_only_what_is_new(model_folder, tmp_path, monkeypatch):
    shutil.copytree(model_folder, tmp_path / "model")
    bk.fit(PRODUCTS, only="search", semantic_model=tmp_path / "model").save(tmp_path / "shop")
    shutil.rmtree(tmp_path / "model")
    read, encode = [], Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda self, texts: read.extend(texts) or encode(self, texts))
    monkeypatch.delattr("basketry.search.semantic._download")
    old = bk.load(tmp_path / "shop").part("search")
    new = old.update(products := CATALOGUE.with_columns(pl.col("name").replace("Bread Knife", "Umbrella")))
    assert set(read) == {"a test", "Aspirin Pain Reliever", "Umbrella, kitchen"}
    assert [new.search(query)["product"][0] for query in ("something for a headache", "umbrellas")] == ["A", "18"]
    fresh = bk.Search(semantic_model=model_folder).fit(products)
    assert new.search("raincoat")["product"].to_list() == fresh.search("raincoat")["product"].to_list() != []
    assert "A" not in old.search("headache")["product"]


def test_a_damaged_model_is_named(tmp_path):
    pytest.importorskip("onnxruntime")
    for name in ("model.onnx", TOKENIZER):
        (tmp_path / name).write_text("not a model")
    with pytest.raises(bk.BasketryError, match="cannot be run"):
        bk.Search(semantic_model=tmp_path).fit(CATALOGUE)
