import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from likecase.cli.console import csv_output, plain
from likecase.io.cells import guard_cell
from likecase.render.plain import write_csv


@given(st.lists(st.text('a=,"\r\n\t '), min_size=2, max_size=2))
def test_any_text_stays_in_its_own_cell(texts):
    stream = io.StringIO(newline="")
    write_csv([dict(zip("ab", texts, strict=True))], stream, columns=["a", "b"])
    stream.seek(0)
    assert list(csv.reader(stream)) == [["a", "b"], list(map(guard_cell, texts))]


def test_a_terminal_is_sent_no_control_characters(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    write_csv([{"note": "a\x1b[2J\rb"}], csv_output(), columns=["note"])
    assert capsys.readouterr().out == 'note\n"a\\x1b[2J\\rb"\n'
    assert plain("gnp.\u202eexe") == "gnp.\\u202eexe"
