import pytest

from data_sources.recipients import Recipient, read_recipients
from forecast.errors import InputError

DISTRICTS = ["São Borja", "Elm Ford", "Hull, East", "Hull", "江都区"]


def read(tmp_path, text, columns=None, encoding="utf-8"):
    (path := tmp_path / "recipients.csv").write_text(text, encoding=encoding)
    return read_recipients(path, columns or {}, DISTRICTS)


@pytest.mark.parametrize(
    ("cell", "districts"),
    [
        ("", []),
        ("All", []),
        ("SAO BORJA; elm ford", ["São Borja", "Elm Ford"]),
        ("Hull, East, Elm Ford,", ["Hull, East", "Elm Ford"]),
        ("Hull\n江都区", ["Hull", "江都区"]),
    ],
)
def test_districts_are_found_however_they_are_listed(tmp_path, cell, districts):
    found = read(tmp_path, f'email,districts\na@example.org,"{cell}"')

    assert found == ([Recipient("a@example.org", frozenset(districts))], [])


def test_one_mailbox_is_one_recipient_who_gets_all_that_any_row_asks_for(tmp_path):
    text = """E-mail;District;When
        A@Example.org;Hull;rises
        Co-op <a@example.org>;Elm Ford;rises
        b@example.org;Hull;Rises
        mailto:b@example.org;;daily
        # c@example.org;Hull;daily
        d@bücher.example.org;São Borja;
    """

    assert read(tmp_path, text, encoding="cp1252") == (
        [
            Recipient("a@example.org", frozenset({"Hull", "Elm Ford"}), only_rises=True),
            Recipient("b@example.org"),
            Recipient("d@xn--bcher-kva.example.org", frozenset({"São Borja"})),
        ],
        [],
    )


@pytest.mark.parametrize(
    "cell",
    [
        "",
        "grower",
        "a@example",
        "a b@example.org",
        "a@example.org, b@example.org",
        "a@example.org <b@example.org>",
        "a@example.org\nBcc: b@example.org",
        "=?utf-8?q?a?=@example.org",
    ],
)
def test_a_cell_that_is_not_one_address_is_reported_and_skipped(tmp_path, cell):
    recipients, (problem,) = read(tmp_path, f'email,when\n"{cell}",daily\nz@example.org,daily')

    assert recipients == [Recipient("z@example.org")]
    assert "recipients.csv, line 2, column 'email'" in problem


def test_a_wish_that_is_not_understood_gets_everything_and_is_reported(tmp_path):
    recipients, problems = read(
        tmp_path, "email,districts,when\na@example.org,Hull|Elm Fort,weekly"
    )

    assert recipients == [Recipient("a@example.org")]
    assert "Did you mean 'Elm Ford'?" in problems[0]
    assert "'weekly' is neither" in problems[1]


def test_columns_can_be_renamed_and_must_exist(tmp_path):
    text = "nome,correio\nCooperativa,a@example.org"

    assert read(tmp_path, text, {"email": "correio"}) == ([Recipient("a@example.org")], [])
    with pytest.raises(InputError, match="has no column 'email'"):
        read(tmp_path, text)


def test_an_empty_list_is_reported(tmp_path):
    assert "no recipients" in read(tmp_path, "email\n")[1][0]
