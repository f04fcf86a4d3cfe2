"""The bulletin in a few lines, for messaging apps."""

from itertools import groupby
from typing import Any

from reports.bulletin.wording import Wording


def short_message(content: dict[str, Any], say: Wording) -> str:
    lines = [say("page.synthetic")] * content["synthetic"] + [
        content["region"],
        content["dateline"],
    ]
    for disease in content["diseases"]:
        lines += ["", disease["name"], disease["headline"]]
        for advice, rows in groupby(disease["districts"], key=lambda row: row["advice"]["text"]):
            if advice != say("advice.no_crop"):
                lines.append(f"• {advice}: {say.names([row['name'] for row in rows], most=6)}")
        lines += disease["notes"]
    if comment := content["comment"]:
        lines += ["", f"{comment['text']} — {comment['signed']}"]
    return "\n".join(" ".join(line.split()) for line in [*lines, "", say("page.label")]) + "\n"
