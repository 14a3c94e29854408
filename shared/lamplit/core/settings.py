"""Where the stack's parts are. The template and `lamplit dev` set these variables."""

import os
from functools import cache
from urllib.parse import urlsplit

from lamplit.core.errors import ConfigurationError


class _Required:
    """A variable that only some apps need, so its absence is an error only once it is read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._variable = f"LAMPLIT_{name.upper()}"

    def __get__(self, settings: "Settings", owner: type) -> str:
        if value := settings.get(self._variable):
            return value
        raise ConfigurationError(
            f"{self._variable} is not set. Deploy with Lamplit's template, or run under `lamplit dev`."
        )


class Settings:
    table = _Required()
    bucket = _Required()
    queue_url = _Required()

    def __init__(self) -> None:
        self._environment = dict(os.environ)
        self.dead_letter_queue_arn = self.get("LAMPLIT_DEAD_LETTER_QUEUE_ARN")
        self.secret_arn = self.get("LAMPLIT_SECRET_ARN")
        self.public_url = self.get("LAMPLIT_PUBLIC_URL")
        self.issuer = (self.get("LAMPLIT_ISSUER") or "").strip()
        self.allowed_origins = (self.get("LAMPLIT_ALLOWED_ORIGINS") or "").replace(",", " ").split()
        self.is_worker = self.get("LAMPLIT_WORKER") is not None
        self.service = self.get("POWERTOOLS_SERVICE_NAME") or "lamplit"
        self.on_lambda = self.get("AWS_LAMBDA_FUNCTION_NAME") is not None

    def get(self, variable: str) -> str | None:
        """Empty counts as unset: that is how a template leaves a parameter out."""
        return self._environment.get(variable) or None

    @property
    def bucket_origin(self) -> str | None:
        """The origin of signed links to the bucket, worked out without loading an S3 client."""
        if endpoint := self.get("AWS_ENDPOINT_URL_S3") or self.get("AWS_ENDPOINT_URL"):
            parts = urlsplit(endpoint)
            return f"{parts.scheme}://{parts.netloc}"
        bucket, region = self.get("LAMPLIT_BUCKET"), self.get("AWS_REGION")
        return f"https://{bucket}.s3.{region}.amazonaws.com" if bucket and region else None


@cache
def settings() -> Settings:
    return Settings()
