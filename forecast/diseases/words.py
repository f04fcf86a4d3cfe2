"""A disease's own words, which stand in its file."""

from typing import NamedTuple


class Words(NamedTuple):
    """A name or sentence. Those of our diseases are translated in ``reports/languages``; a user's
    own may give Portuguese and Chinese here. English serves where a language is missing."""

    en: str
    pt: str = ""
    zh: str = ""

    def in_language(self, language: str) -> str:
        """In the ``language`` with this code, such as "pt"."""
        return self._asdict().get(language) or self.en


UNCHECKED = Words("We have never checked this model against disease in the field.")
"""The evidence of a model that has none."""
