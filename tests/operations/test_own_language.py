"""Each reader's mail and PDF come in their own language."""

import io
import json

from tests.support.bulletins import text_of
from tests.support.mail import html, plain


def pdf_of(message):
    (part,) = (each for each in message.iter_attachments() if each.get_filename().endswith(".pdf"))
    return text_of(io.BytesIO(part.get_content()))


def test_readers_of_one_region_get_the_mail_and_pdf_in_their_own_languages(service, server):
    path = service.home / "language-fr.toml"
    assert service("language", "FR").out.strip() == str(path)
    french = path.read_text("utf-8").replace("Before you decide", "Avant de décider")
    path.write_text(french.replace("Spray {crop} {where}", "Traitez {crop} {where}"), "utf-8")
    rows = ["a@example.org,", "b@example.org,Español", "c@example.org,fr", "d@example.org,Klingon"]
    (service.home / "recipients.csv").write_text("\n".join(["email,language", *rows]), "utf-8")

    service("run")
    sent = service("send")

    (a,), (b,), (c,), (d,) = map(server.to, "abcd")
    assert "Spray wheat in" in a["Subject"] == d["Subject"]
    assert "line 5, column 'language'" in sent.err
    assert "Before you decide" in pdf_of(a)
    assert "Trate el trigo" in plain(b)
    assert '<html lang="es"' in html(b)
    assert "Antes de decidir" in pdf_of(b)
    assert not {"the", "and", "of", "Spray", "flowering"} & set((plain(b) + pdf_of(b)).split())
    assert "20 sept. 2024: Traitez wheat" in c["Subject"]
    assert "Avant de décider" in pdf_of(c)
    assert "exists already" in service("language", "fr").err


def test_a_bulletin_whose_facts_cannot_be_worded_goes_whole_in_its_own_language(service, server):
    (service.home / "recipients.csv").write_text("email,language\na@example.org,pt")
    facts = service.issue().folder / "facts.json"
    unknown = {"fact": "phrase", "key": "note.of_a_later_version", "values": {}}
    facts.write_text(json.dumps(json.loads(facts.read_bytes()) | {"dateline": unknown}))

    service("send")

    (message,) = server.to("a")
    assert "Spray wheat in" in plain(message)
    assert "The product label" in plain(message)


def test_the_settings_name_the_languages_that_there_are(service):
    settings = service.home / "phytocast.toml"
    settings.write_text(settings.read_text().replace("[region]", '[region]\nlanguage = "fr"'))

    assert "'fr' is not one of the languages en, es, pt, zh" in service("check").err
    (service.home / "language-fr.toml").write_text('advice.spary = "Traiter"')
    assert "phytocast does not know: advice.spary" in service("check").out
