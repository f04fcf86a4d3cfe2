"""[compute]"""

from pydantic import Field

from jobs.settings.fields import Section


class ComputeSettings(Section):
    """``cluster`` is the address of a dask.distributed scheduler; without it, tiles run here."""

    cluster: str | None = Field(default=None, pattern=r"^(tcp|tls)://[^@\s]+$")
    threads: int | None = Field(default=None, ge=1, le=256)
