"""Every page for every reader: in four languages, on any screen, and without sight or colour."""

import re
from itertools import combinations

import pytest
from axe_playwright_python.sync_playwright import Axe
from matplotlib.colors import to_rgb

from reports.languages.catalogue import starter
from reports.languages.wording import Wording
from reports.web.maps import fills
from reports.web.site import refresh_pages
from tests.support.pages import ALL_TEXT, link, opened, our_english, settled, visit

MARKUP = "</script><i>Low"

CLIPPED = """() => [...document.querySelectorAll("header *, main *")].filter(element => {
    const box = element.getBoundingClientRect(), drawing = element.ownerSVGElement;
    if (!box.width || element.closest(".patterns")) return false;
    if (drawing) {
        const frame = drawing.getBoundingClientRect();
        return element.tagName === "text" && (box.left < frame.left || box.right > frame.right + 1);
    }
    if (element.tagName === "SELECT") {
        const pen = document.createElement("canvas").getContext("2d");
        pen.font = getComputedStyle(element).font;
        return pen.measureText(element.selectedOptions[0].text).width > box.width - 36;
    }
    const spills = element.clientWidth && element.scrollWidth > element.clientWidth + 1;
    return box.right > screen.width || spills;
}).map(element => element.outerHTML.slice(0, 120))"""


def views(language):
    """Each page at its fullest."""
    date = "2024-09-20"
    return [
        link(f"index.{language}.html", date=date, district=MARKUP, variety="MS", flowering=date),
        link(f"map.{language}.html", date=date, district=MARKUP, layer="risk"),
        link(f"map.{language}.html", date="2024-08-20"),
        link(f"compare.{language}.html", line=[f"2024:{MARKUP}", "2023:Elm Ford", "2025:Elm Ford"]),
        f"bulletins.{language}.html",
        f"record.{language}.html",
    ]


def unfolded(page):
    page.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
    return page


def test_axe_finds_no_fault(browser, address, size):
    with opened(browser, address, size=size) as page:
        for view in views({"phone": "pt", "desktop": "en"}[size]):
            unfolded(visit(page, f"{address}/{view}"))
            if view.startswith("index"):
                page.click("#save")
                settled(page).click("#share")

            found = Axe().run(page, options={"resultTypes": ["violations"], "preload": False})

            assert found.violations_count == 0, f"{view}\n{found.generate_report()}"


@pytest.mark.parametrize(
    ("language", "size"),
    [("pt", "phone"), ("es", "phone"), ("pt", "desktop"), ("en", "phone"), ("zh", "phone")],
)
def test_from_a_disk_nothing_is_clipped_or_unworded_and_markup_stays_text(
    browser, copy, language, size
):
    root = (copy / "web").as_uri()
    with opened(browser, root, size=size) as page:
        for view in views(language):
            text = unfolded(visit(page, f"{root}/{view}")).inner_text("body")

            assert page.evaluate(CLIPPED) == [], view
            assert not re.search(r"undefined|NaN|\bnull\b|\bfalse\b(?! alarm)|[{}]", text), view
            assert Wording(language)("page.synthetic") in text
            assert page.locator("i").count() == 0
            assert MARKUP in text or "#" not in view
            if language != "en":
                assert our_english(page.evaluate(ALL_TEXT), language) == [], view


def test_portuguese_has_the_right_tense_and_number(browser, address, archive, size):
    field = {"date": "2024-09-20", "district": "Elm Ford", "variety": "S"}
    first = archive.query("FROM district_risk WHERE issue_date = '2024-08-20' AND advice = 'wait'")
    views = {
        link("index.pt.html", flowering="2024-09-18", **field): "começou a florescer em 18 set",
        link("index.pt.html", flowering="2024-09-29", **field): "deve florescer em 29 set",
        link("map.pt.html", **field): "lavouras que começaram a florescer em",
        link("map.pt.html", date="2024-08-20", district=first["district"][0]): "que começarão a",
    }

    with opened(browser, address, size=size) as page:
        for view, words in views.items():
            assert re.search(words, visit(page, f"{address}/{view}").inner_text("main")), view
        record = visit(page, f"{address}/record.pt.html").inner_text("main")
        counted = re.findall(
            r"(\d+)\s+(levantamento|lavoura|safra|acerto|alarme|dia)(s?)\b", record
        )
        assert {plural for *_, plural in counted} == {"", "s"}
        # By Unicode's CLDR, zero takes the singular in Brazil.
        assert all((int(count) < 2) == (plural == "") for count, _, plural in counted)


def test_a_reader_switches_language_without_losing_the_view_and_is_remembered(browser, address):
    with opened(browser, address, link("map.html", date="2024-09-13", district="Elm Ford")) as page:
        page.click("#languages >> text=中文")

        assert settled(page).inner_text("#day") == "2024年9月13日"
        assert page.input_value("#district") == "Elm Ford"
        assert page.get_attribute("#notes", "lang") == "zh"
        page.goto(f"{address}/", wait_until="commit")
        page.wait_for_url("**/index.zh.html")
        assert settled(page).inner_text("#submit") == "查看建议"


def test_a_users_file_adds_its_language_to_the_pages_and_takes_it_away(browser, copy):
    """Polish has plural forms and a word order of its own, and names the month in the genitive."""
    text = starter("pl").replace('full_day = "d MMM y"', "full_day = \"d MMMM y 'r.'\"")
    text = text.replace(
        'matches.few = "{count} districts match."', 'matches.few = "{count} powiaty"'
    )
    (file := copy / "language-pl.toml").write_text(text, encoding="utf-8")
    root = refresh_pages(copy, copy).as_uri()

    with opened(browser, root, link("index.html", date="2024-09-13"), "phone") as page:
        page.click("#languages >> text=Polski")
        settled(page).fill("#district", "el")

        assert page.inner_text("#found") == "2 powiaty"
        assert "13 września 2024 r." in page.inner_text("#past")
    file.unlink()
    assert not list(refresh_pages(copy, copy).glob("*.pl.html"))


def test_a_bulletin_that_kept_only_its_words_is_quoted_and_marked(browser, copy):
    for path in copy.glob("archive/2024-10-25/*/facts.json"):
        path.unlink()
    (copy / "web/data/2024-10-25.js").unlink()
    root = refresh_pages(copy).as_uri()

    with opened(browser, root, link("map.pt.html", date="2024-10-25"), "phone") as page:
        assert re.search(r"\d municípios · Sem cultura: 1 município$", page.inner_text("#headline"))
        assert page.get_attribute("#notes", "lang") == "en"
        assert page.is_visible("#foreign")


def luminance(colour):
    """With 0.05 added, as in the contrast ratio of WCAG 2."""
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in to_rgb(colour)]
    return 0.05 + sum(w * c for w, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


def test_no_two_fills_of_a_map_differ_by_colour_alone():
    every = fills(Wording("en"))
    only_by_index = {"advice-scout", "advice-watch", "advice-season_over"}
    only_by_chance = {"advice-decide_later", "advice-no_spray_needed", "advice-window_closed"}
    advice = {name for name in every if name.startswith("advice")}
    for names in (advice - only_by_index, advice - only_by_chance, set(every) - advice):
        for one, other in combinations([every[name] for name in names], 2):
            darker, lighter = sorted(luminance(fill["colour"]) for fill in (one, other))
            assert one["strokes"] != other["strokes"] or lighter / darker >= 3, (one, other)
