"""The parameters of running unattended."""

from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from ...episodes.stored import Config

MOST_HOURS = 1000
Role = Literal["all", "emulator", "trainer"]
Hours = Annotated[float, Field(ge=0, le=MOST_HOURS)]
DatasetVersion = Annotated[str, Field(pattern=r"^[0-9a-f]{12}$")]


def _is_a_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is no time zone; give one such as Europe/Lisbon") from None
    return name


class DatasetConfig(Config):
    version: DatasetVersion | None


class MendingConfig(Config):
    minutes: Annotated[float, Field(ge=0, le=600)]
    hours: Hours


class OperationsConfig(Config):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w-]{0,59}$")]
    role: Role
    cron: str | None
    timezone: Annotated[str, AfterValidator(_is_a_zone)]
    hours: Hours
