"""Every page for every reader: in three languages, on any screen, and without sight or colour."""

import re
import string
import tomllib
from importlib.resources import files
from itertools import combinations

import pytest
from axe_playwright_python.sync_playwright import Axe
from matplotlib.colors import to_rgb

from reports.web.maps import fills
from reports.web.wording import LANGUAGES, page_wording
from tests.support.pages import link, opened, settled, visit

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
    ("language", "size"), [("pt", "phone"), ("pt", "desktop"), ("en", "phone"), ("zh", "phone")]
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
            assert page_wording(language)("page.synthetic") in text
            assert page.locator("i").count() == 0
            assert MARKUP in text or "#" not in view


def test_portuguese_has_the_right_tense_and_number(browser, address, archive, size):
    field = {"date": "2024-09-20", "district": "Elm Ford", "variety": "S"}
    first = archive.query("FROM district_risk WHERE issue_date = '2024-08-20' AND advice = 'wait'")
    views = {
        link("index.pt.html", flowering="2024-09-18", **field): "começou a florescer em 18 set",
        link("index.pt.html", flowering="2024-09-29", **field): "deve florescer em 29 set",
        link("map.pt.html", **field): "lavouras que começaram a florescer em",
        link("map.pt.html", date="2024-08-20", district=first["district"][0]): "que começarão a",
        link("map.pt.html", date="2024-10-25"): r"\d\d municípios · Sem cultura: 1 município\b",
    }

    with opened(browser, address, size=size) as page:
        for view, words in views.items():
            assert re.search(words, visit(page, f"{address}/{view}").inner_text("main")), view
        record = visit(page, f"{address}/record.pt.html").inner_text("main")
        counted = re.findall(
            r"(\d+)\s+(levantamento|lavoura|safra|acerto|alarme|dia)(s?)\b", record
        )
        assert {plural for *_, plural in counted} == {"", "s"}
        assert all((count == "1") == (plural == "") for count, _, plural in counted)


def test_a_reader_switches_language_without_losing_the_view_and_is_remembered(browser, address):
    with opened(browser, address, link("map.html", date="2024-09-13", district="Elm Ford")) as page:
        page.click("#languages >> text=中文")

        assert settled(page).inner_text("#day") == "2024年9月13日"
        assert page.input_value("#district") == "Elm Ford"
        assert page.get_attribute("#notes", "lang") == "en"  # quoted from the bulletin
        page.goto(f"{address}/", wait_until="commit")
        page.wait_for_url("**/index.zh.html")
        assert settled(page).inner_text("#submit") == "查看建议"


def test_each_language_has_every_phrase_with_the_same_blanks():
    def blanks(part, key=""):
        if isinstance(part, dict) and "other" not in part:
            return {k: v for name in part for k, v in blanks(part[name], f"{key}.{name}").items()}
        forms = part.values() if isinstance(part, dict) else [part]
        return {
            key: {each[1] for form in forms for each in string.Formatter().parse(form)} - {None}
        }

    english, *others = (
        blanks(tomllib.loads((files("reports.web.wording") / f"{name}.toml").read_text("utf-8")))
        for name in LANGUAGES
    )

    assert others == [english] * 2


def luminance(colour):
    """With 0.05 added, as in the contrast ratio of WCAG 2."""
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in to_rgb(colour)]
    return 0.05 + sum(w * c for w, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


def test_no_two_fills_of_a_map_differ_by_colour_alone():
    every = fills(page_wording("en"))
    only_by_index = {"advice-scout", "advice-watch", "advice-season_over"}
    only_by_chance = {"advice-decide_later", "advice-no_spray_needed", "advice-window_closed"}
    advice = {name for name in every if name.startswith("advice")}
    for names in (advice - only_by_index, advice - only_by_chance, set(every) - advice):
        for one, other in combinations([every[name] for name in names], 2):
            darker, lighter = sorted(luminance(fill["colour"]) for fill in (one, other))
            assert one["strokes"] != other["strokes"] or lighter / darker >= 3, (one, other)
