"""What the table knows of one upload, and where its bytes are in the bucket."""

import hashlib
import secrets
from dataclasses import dataclass, fields
from typing import Self

from lamplit import clock
from lamplit.files.links import LOCATOR_BYTES
from lamplit.files.stored import StoredFile
from lamplit.storage import Item

PARTITION = "upload#"
FILE = "file"
SHARD = "uploads"
"""The part of the `due` index that has every upload."""

HOUR = 60 * 60
DAY = 24 * HOUR
FORM_SECONDS = 15 * 60
PAGE_SECONDS = HOUR
LOOSE_SECONDS = DAY
"""How long its uploader may use a file that nothing keeps. The bucket's rule for lamplit-incoming/ must be longer."""
SETTLING_SECONDS = HOUR
"""Longer than any call or run of a job. The sweep leaves an upload alone for this long after anyone could use it."""


def locator_of(upload_id: str) -> str:
    """Links and the bucket's keys show this. They must not show the id, which is all that a public app asks for."""
    return hashlib.sha256(upload_id.encode()).digest()[:LOCATOR_BYTES].hex()


@dataclass(frozen=True, kw_only=True)
class Record:
    id: str
    secret: bytes
    """Signs its download links."""
    loose_until: int
    due_at: int
    settles_at: int = 0
    """Until then, a write that takes it or lets it go may be under way."""
    owner: str | None = None
    """Who uploaded it, until they are erased."""
    page_until: int = 0
    attempt: int = 0
    """The upload page can be tried again with another file. Each try has a place of its own in the bucket."""
    charged: int = 0
    """What it counts towards its owner's bytes."""
    name: str = ""
    content_type: str = ""
    size: int = 0
    key: str | None = None
    """Where the copy is that no form can change, once it has been made."""
    is_going: bool = False

    @classmethod
    def new(cls, owner: str, *, has_page: bool = False) -> Self:
        now = int(clock.now())
        return cls(
            id=f"upload_{secrets.token_hex(16)}",
            secret=secrets.token_bytes(16),
            owner=owner,
            loose_until=now + LOOSE_SECONDS,
            due_at=now + LOOSE_SECONDS + SETTLING_SECONDS,
            page_until=now + PAGE_SECONDS if has_page else 0,
        )

    @classmethod
    def in_item(cls, item: Item) -> Self:
        return cls(**{field.name: item[field.name] for field in fields(cls) if field.name in item})

    def item(self) -> Item:
        return {"pk": self.pk, "sk": FILE, "due_shard": SHARD, **vars(self)}

    @property
    def locator(self) -> str:
        return locator_of(self.id)

    @property
    def pk(self) -> str:
        return PARTITION + self.locator

    @property
    def incoming_key(self) -> str:
        return f"lamplit-incoming/{self.locator}/{self.attempt}"

    def new_key(self) -> str:
        return f"uploads/{self.locator}/{secrets.token_hex(8)}"

    @property
    def prefixes(self) -> tuple[str, str]:
        return f"lamplit-incoming/{self.locator}/", f"uploads/{self.locator}/"

    @property
    def is_loose(self) -> bool:
        return clock.now() < self.loose_until

    @property
    def file(self) -> StoredFile:
        assert self.key
        return StoredFile(self.key, self.name, self.content_type, self.size)
