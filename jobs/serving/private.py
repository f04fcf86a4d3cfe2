"""The private page's address. Its secret says whose it is; a GET shows, and only a POST changes."""

import logging
from urllib.parse import urlencode

from flask import Blueprint, Response, g, redirect, request
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response as Redirect

from data_sources.storage.diary import Account
from forecast.errors import InputError
from jobs.readers import PRIVATE_PATH
from jobs.serving.desk import Desk
from jobs.serving.entries import RefusedError
from reports.web.private import content_policy, refusal

log = logging.getLogger("phytocast")

A_MINUTE = {"POST": 60, "GET": 180}
"""The most requests through one link."""

_NEWS = ("saved", "undone")


def private_pages(desk: Desk) -> Blueprint:
    pages = Blueprint("private", __name__, url_prefix=f"/{PRIVATE_PATH}")
    limiter = MovingWindowRateLimiter(MemoryStorage())

    def reader_of(secret: str) -> Account:
        if (reader := desk.store.account(secret)) is None:
            raise RefusedError("link", 404)
        g.reader = reader
        method = "POST" if request.method == "POST" else "GET"
        if not limiter.hit(RateLimitItemPerMinute(A_MINUTE[method]), method, str(reader.number)):
            raise RefusedError("too_many", 429)
        return reader

    @pages.get("/<secret>")
    def show(secret: str) -> str:
        page = desk.page(reader_of(secret), _page_number(), request.args.get("field"))
        news, say = request.args.get("done"), desk.wording(g.reader)
        return page.html(say, desk.wordings(), say(f"web.my.{news}") if news in _NEWS else "")

    @pages.post("/<secret>")
    def change(secret: str) -> Redirect:
        reader, form = reader_of(secret), request.form.to_dict()
        if form.get("mail") in ("stop", "start"):
            desk.store.stop_mail(reader, stop=form["mail"] == "stop")
            return redirect("?done=saved", 303)
        if form.get("language") in desk.wordings():
            desk.store.choose_language(reader, form["language"])
            return redirect("?done=saved", 303)
        desk.take(reader, form)
        done = "undone" if "withdraw" in form else "saved"
        return redirect(
            "?" + urlencode({"page": _page_number(), "field": form["field"], "done": done}), 303
        )

    @pages.errorhandler(Exception)
    def refuse(error: Exception) -> tuple[str, int]:
        if isinstance(error, HTTPException):
            error = RefusedError("entry", error.code or 400)
        if not isinstance(error, RefusedError):
            expected = isinstance(error, InputError | OSError)
            log.error("A private page failed: %s", error, exc_info=None if expected else error)
            error = RefusedError("trouble", 503)
        # After an entry was saved, only the page that follows it may fail.
        saved = (
            request.method != "POST" and request.args.get("done") in _NEWS and error.status != 404
        )
        message = "saved" if saved else f"refused.{error.reason}"
        say = desk.wording(g.get("reader"))
        return refusal(say, say(f"web.my.{message}", **error.figures)), error.status

    @pages.after_request
    def keep_private(response: Response) -> Response:
        response.headers["Cache-Control"] = "no-store"
        response.headers["X-Robots-Tag"] = "noindex, nofollow"
        response.headers["Content-Security-Policy"] = content_policy()
        return response

    return pages


def _page_number() -> int:
    return max(request.args.get("page", 0, type=int), 0)
