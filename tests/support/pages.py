"""The web pages in a browser."""

import re
import shutil
import threading
from contextlib import closing, contextmanager
from urllib.parse import urldefrag, urlencode, urljoin

import pandas as pd
from waitress import wasyncore

from jobs.serving.server import page_server
from reports.languages.catalogue import our_phrases
from tests.support.needs import lacking

WEEK = [f"2024-09-{day}" for day in range(17, 24)]
MORNINGS = ["2024-09-17", "2024-09-18", "2024-09-20", "2024-12-29"]

SIZES = {
    "phone": {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True},
    "desktop": {"viewport": {"width": 1280, "height": 720}},
}

# Chromium builds its own toolbars from web pages, which would triple the cost of each tab.
UNUSED_FEATURES = (
    "InitialWebUI,PreloadTopChromeWebUI,WebUIOmniboxAimPopup,WebUIOmniboxPopup,WebUIReloadButton,"
    "SpareRendererForSitePerProcess,RenderDocument,PaintHolding,Translate,HttpsUpgrades,"
    "AutofillServerCommunication,DialMediaRouteProvider,MediaRouter,OptimizationHints"
)

ALL_TEXT = """() => {
    const page = document.documentElement.cloneNode(true);
    page.querySelectorAll("script, style").forEach(each => each.remove());
    const labelled = [...page.querySelectorAll("[aria-label], [placeholder]")];
    const labels = labelled.map(each => each.ariaLabel ?? each.placeholder);
    return [page.textContent, ...labels].join("\\n");
}"""


def our_english(text, language):
    """The English in a page: pieces of our own phrases and, among Chinese, any two words at all."""
    if language == "zh":
        return re.findall(r"\b[a-z]{2,} [a-z]{2,}\b", text)
    english, translated = str(our_phrases("en")), str(our_phrases(language))
    pairs = re.findall(r"(?=\b([A-Za-z]{2,} [a-z]{3,})\b)", text)
    return [pair for pair in pairs if f" {pair} " in english and pair not in translated]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        lacking("chromium")
    flags = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += [f"--disable-features={UNUSED_FEATURES}"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


@contextmanager
def served(home, port=0, desk=None):
    server = page_server(home / "web", port, desk=desk)
    (thread := threading.Thread(target=server.run, daemon=True)).start()
    try:
        yield f"http://127.0.0.1:{server.effective_port}"
    finally:
        server.trigger.pull_trigger(lambda: wasyncore.close_all(server._map))
        thread.join()
        server.task_dispatcher.shutdown()


@contextmanager
def opened(browser, root, path="index.html", size="desktop", *, at=None, may_fail=False, **options):
    """A new tab, which is ``watched``. ``at`` sets the clock going."""
    page = browser.new_page(**SIZES[size], **options)
    page.set_default_timeout(60_000)
    if at:
        page.clock.install(time=at)
    with closing(page), watched(page, root, may_fail=may_fail):
        yield visit(page, f"{root}/{path}")


@contextmanager
def watched(page, root, *, may_fail=False):
    """Fails on a console error, or a request that leaves ``root``."""
    faults, grave = [], () if may_fail else ("error", "warning")
    listeners = {
        "console": lambda said: said.type in grave and faults.append(said.text),
        "pageerror": lambda error: faults.append(str(error)),
        "request": lambda asked: asked.url.startswith(root) or faults.append(asked.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    yield
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert faults == []


def visit(page, url):
    page.goto(url)
    return settled(page)


def settled(page):
    page.wait_for_selector("main[aria-busy=false], main:not(:has(#view))", state="attached")
    return page


def link(file="index.html", **view):
    return f"{file}#{urlencode(view, doseq=True)}"


def ask_for(page, district, variety, flowering):
    """Fill in My field as a grower would."""
    page.fill("#district", district)
    page.select_option("#variety", variety)
    page.fill("#flowering", str(flowering))
    page.click("#submit")
    return settled(page)


def save_as(page, name):
    page.fill("#name", name)
    page.click("#save")
    return settled(page)


def saved(page):
    """Each saved field's name, and all that the list says of it."""
    pairs = "all => all.map(field => [field.firstChild.textContent, field.innerText])"
    return dict(settled(page).eval_on_selector_all("#fields li", pairs))


def follow(page, address):
    """Open an address of the same site afresh, as from a message or a bookmark."""
    url = urljoin(page.url, address)
    if urldefrag(url).url != urldefrag(page.url).url:
        return visit(page, url)
    page.evaluate("url => { history.replaceState(null, '', url); scrollTo(0, 0) }", url)
    page.reload()
    return settled(page)


def downloaded(page):
    """The file's name, and its table."""
    with page.expect_download() as download:
        page.click("#download")
    rows = pd.read_csv(download.value.path())
    return download.value.suggested_filename, rows


def facts(page):
    pairs = "all => all.map(fact => [fact.dataset.fact, fact.lastChild.textContent])"
    return dict(page.eval_on_selector_all("#facts > div", pairs))


def table(page, selector):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.eval_on_selector_all(f"{selector} tbody tr", cells)


def in_view(page, selector):
    """Whether all of an element is on the screen, with nothing over it."""
    return page.eval_on_selector(
        selector,
        """element => {
            const { left, right, top, bottom } = element.getBoundingClientRect();
            const onTop = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
            return left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight
                && element.contains(onTop);
        }""",
    )


def day(date):
    date = pd.Timestamp(date)
    return f"{date.day} {date:%b}"


def percent(chance):
    return f"{min(max(chance, 0.01), 0.99):.0%}"


def reading(row):
    """How a page should word a row of ``district_risk``."""
    if row.status in ("no_data", "too_early", "no_crop"):
        return row.status.replace("_", " ").capitalize()
    if row.status == "past_window" and pd.isna(row.probability) and pd.isna(row.index):
        return "Season over"
    if pd.isna(row.probability):
        return f"Index {row.index:.3g}"
    word = row.risk.title()
    if row.status == "outlook":
        word = f"Outlook: {word.replace('Low', 'Uncertain')}"
    return f"{word} {percent(row.probability)}"


def hectares(row):
    unknown = "" if row.status == "no_crop" else "?"
    if row.status == "outlook" and row.hectares_at_risk == 0:
        return "?"
    return unknown if pd.isna(row.hectares_at_risk) else f"{row.hectares_at_risk:,.0f}"


def decisions(archive):
    """Each date's decision for each district, variety and flowering date, by SQL alone."""
    return archive.query(
        """SELECT * FROM district_cases
            JOIN (SELECT DISTINCT issue_date, disease, model FROM district_risk)
            USING (issue_date, disease, model)
        WHERE fields IN ('in_window', 'dated') AND flowering IS NOT NULL
        QUALIFY row_number() OVER (
            PARTITION BY issue_date, disease, district, variety, flowering ORDER BY fields DESC) = 1
        ORDER BY issue_date, disease, district, variety, flowering"""
    )
