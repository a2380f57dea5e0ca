from collections import Counter
from dataclasses import fields

import pytest
from polars.testing import assert_frame_equal

import basketry as bk
from basketry.readers.source import READ_OPTIONS
from basketry.shop.parts import setting_kinds
from basketry.storage.saved import SavedShop


def test_fit_takes_a_dataset_or_a_frame_with_reading_options(small_shop, small_sales):
    expected = small_shop.motivations.summary()
    assert_frame_equal(bk.fit(small_shop.data, "motivations", n_motivations=4).motivations.summary(), expected)
    shop = bk.fit(small_sales.rename({"customer": "x"}), ["motivations"], columns={"customer": "x"}, n_motivations=4)
    assert_frame_equal(shop.motivations.summary(), expected)


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"motivations": 3}, "use n_motivations"),
        ({"only": ["magic"]}, "no part 'magic'"),
        ({"only": []}, "No part is named"),
        ({"seed": -1}, "seed"),
        ({"columns": {"customer": "x"}}, "already read"),
    ],
)
def test_fit_refuses_what_it_would_ignore(small_shop, settings, cause):
    with pytest.raises(bk.BasketryError, match=cause):
        bk.fit(small_shop.data, **settings)


def test_a_question_reads_only_the_part_that_it_needs(small_folder, monkeypatch):
    asked, read = [], SavedShop.read
    monkeypatch.setattr(SavedShop, "read", lambda saved, name: asked.append(name) or read(saved, name))
    shop = bk.load(small_folder)
    assert len(shop.motivations.summary()) == len(shop.motivations.names) == 4
    assert asked == ["motivations"]


def test_a_shop_can_be_saved_over_the_folder_that_it_came_from(small_shop, tmp_path):
    small_shop.save(tmp_path)
    report = (tmp_path / "report.html").read_bytes()
    whole = bk.load(tmp_path, lazy=False)
    bk.load(tmp_path).save(tmp_path)
    assert (tmp_path / "report.html").read_bytes() == report
    assert whole.data.n_baskets == bk.load(tmp_path).data.n_baskets == 1_200


def test_a_loaded_shop_survives_a_change_of_folder(small_folder, monkeypatch, tmp_path):
    monkeypatch.chdir(small_folder.parent)
    shop = bk.load(small_folder.name)
    monkeypatch.chdir(tmp_path)
    assert shop.data.n_customers == 80


def test_no_two_settings_share_a_name():
    names = Counter(
        [*READ_OPTIONS, *(one.name for one in {field for kind in setting_kinds() for field in fields(kind)})]
    )
    assert max(names.values()) == 1
