"""Types of argument that the tests of changing jobs share."""

import dataclasses
from typing import Annotated, NamedTuple
from uuid import UUID, uuid4

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    SecretStr,
)
from typing_extensions import TypedDict


class Options(BaseModel, frozen=True):
    dry_run: bool = False


def renamed(simulate: bool = False): ...


class Purge(NamedTuple):
    folder: str
    dry_run: bool = True


class BolderPurge(NamedTuple):
    folder: str
    dry_run: bool = False


def typed_dict(name, default):
    return TypedDict("Settings", {name: Annotated[bool, Field(default=default)]})


class Order(BaseModel):
    id: UUID = Field(default_factory=uuid4)
    cents: Annotated[int, AfterValidator(lambda dollars: dollars * 100)] = 500
    key: SecretStr = SecretStr("hush")


@dataclasses.dataclass(frozen=True)
class Parcel:
    id: UUID = dataclasses.field(default_factory=uuid4)


class Crate(BaseModel):
    weight: int
    id: UUID = Field(default_factory=uuid4)
