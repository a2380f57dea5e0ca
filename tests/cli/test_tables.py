import sys

import polars as pl
import pytest

from basketry.cli.tables import print_table


@pytest.mark.parametrize("terminal", [False, True])
def test_users_text_is_neither_markup_nor_escape_codes(capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    names = ["[red]Jam[/bold] :smile: {0}", "\x1b]0;title\x07\x9b2J\u202eTea\r\nbags", None]
    print_table(pl.DataFrame({"[b]name": names, "share": [0.5, 0.25, None]}), {"share": ".0%"})
    out = capsys.readouterr().out
    assert all(text in out for text in ("[b]name", names[0], "Tea  bags", "25%"))
    assert not any(code in out for code in ("\x1b]", "\x07", "\x9b", "\u202e", "\r", "None"))


def test_a_pipe_gets_one_whole_line_for_each_row(capsys):
    print_table(pl.DataFrame({"rank": [1, 10], "name": ["x" * 300, "y"]}))
    assert capsys.readouterr().out.splitlines() == ["rank  name", "   1  " + "x" * 300, "  10  y"]
