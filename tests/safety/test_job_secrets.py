"""A secret that a call left out is not stored with its job, and the values beside it are kept all the same."""

import base64
import json
import zlib
from typing import Annotated
from urllib.parse import quote
from uuid import uuid4

import pytest
from pydantic import BaseModel, BeforeValidator, Field, Secret, SecretStr, create_model, model_validator

from lamplit.jobs.arguments import Arguments, InvalidArguments

KEY = "whisper@2"


def made(value, **options):
    return Field(default_factory=lambda: value, **options)


def job(**fields):
    model = create_model("Account", **fields)

    def purge(it: model): ...

    return Arguments("purge", purge, dict)


def submit(to):
    return json.loads(to.pack({"it": {}}, {}, {}))


def after_a_deploy(old, new):
    return new.unpack(submit(old), print)["it"]


class Database(BaseModel):
    password: str = made(KEY, exclude=True)
    url: str = ""

    @model_validator(mode="after")
    def with_its_password(self):
        self.url = f"postgres://me:{quote(self.password)}@db"
        return self


class Gateway(BaseModel):
    key: SecretStr = made(KEY)
    is_live: bool = Field(False, exclude=True)


@pytest.mark.parametrize(
    "field",
    [
        (Annotated[SecretStr, BeforeValidator("Bearer {}".format)], made(KEY, validate_default=True)),
        (Secret[dict], made({"key": KEY}, validate_default=True)),
        (tuple[str, str], made(("me", KEY), exclude=True)),
        (dict, Field(default_factory=lambda: {"key": KEY, "request": uuid4().hex}, exclude=True)),
        (dict, made({number: f"text {number}" for number in range(200)} | {200: KEY}, exclude=True)),
        (Database, Field(default_factory=Database)),
        (Gateway, Gateway()),
        (str, made("postgres://app:whisper@db/orders")),
    ],
    ids=["converted", "dict", "tuple", "beside new text", "after much text", "URL in a default", "as text", "password"],
)
def test_a_key_is_not_stored(field):
    assert b"whisper" not in zlib.decompress(base64.b64decode(submit(job(field=field))["_at_submission"]))


def test_a_rotation_may_change_the_keys_of_a_dict():
    old, new = (job(headers=(dict, made({name: KEY}, exclude=True))) for name in ("x-key", "authorization"))
    assert after_a_deploy(old, new).headers == {"authorization": KEY}


def test_a_default_is_kept_although_an_excluded_field_has_its_text():
    def version(accept):
        return job(
            headers=(dict, made({"accept": "application/json", "for": "order"}, exclude=True)),
            accept=(str, accept),
            id=(str, Field(default_factory=lambda: f"order-{uuid4()}")),
        )

    assert after_a_deploy(version("application/json"), version("text/csv")).accept == "application/json"


def test_an_excluded_flag_inside_a_default_is_kept():
    old, new = (job(gateway=(Gateway, Gateway(is_live=it))) for it in (False, True))
    assert after_a_deploy(old, new).gateway.is_live is False


def test_only_the_secret_may_change_in_text_that_holds_one():
    def version(key, host):
        return job(key=(SecretStr, SecretStr(key)), url=(str, made(f"{host}?key={key}")))

    assert after_a_deploy(version(KEY, "test"), version("rotated", "test")).url == "test?key=rotated"
    with pytest.raises(InvalidArguments, match=r"it\.url"):
        after_a_deploy(version(KEY, "test"), version(KEY, "live"))
