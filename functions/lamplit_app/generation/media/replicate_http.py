"""Requests to Replicate's API and file hosts, and what their failures mean for a job."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, BinaryIO

import httpx2

from lamplit import Retry, ToolError, aws
from lamplit_app.generation.media import files
from lamplit_app.generation.media.provider import NoAccess, unanswered, with_reason

_TIMEOUT = httpx2.Timeout(30, connect=5)
_FILE_HOSTS = ".replicate.delivery"
# Some outputs are presigned links to Cloudflare's storage. Anyone can have a bucket there, so it never gets the token.
_PRESIGNED_HOSTS = ".r2.cloudflarestorage.com"


class Connection:
    def __init__(self, secret: str, url: str) -> None:
        self._secret = secret
        self._url = url.rstrip("/")
        # It has no credentials of its own and follows no redirect, so the token goes only where it is sent here.
        self._client = httpx2.Client(timeout=_TIMEOUT)

    def call(
        self, method: str, path: str, *, paid: bool = False, headers: Mapping[str, str] = {}, **options: Any
    ) -> Any:
        """Predictions have no idempotency key, so a `paid` call is retried only when it was certainly not taken."""
        token = self._token()
        headers = {**headers, "Authorization": f"Bearer {token}"}
        try:
            reply = self._client.request(method, self._url + path, headers=headers, **options)
        except httpx2.RequestError as error:
            if paid and not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
                raise unanswered("Replicate") from None
            raise Retry("Replicate could not be reached.") from None
        if reply.is_success:
            with suppress(ValueError):  # Such as a proxy's page in place of the answer.
                return reply.json()
        if reply.is_success or reply.is_server_error or reply.status_code == 408:
            raise unanswered("Replicate") if paid and reply.status_code != 503 else Retry("Replicate is unavailable.")
        raise _explain(reply.status_code, reply.text.replace(token, "…"), reply.headers)

    def download(self, model_output: object, output: BinaryIO) -> None:
        link = _as_link(model_output)
        try:
            with self._client.stream("GET", link, headers=self._download_headers(link)) as reply:
                # The file is paid for, and the next run has a fresh link and token.
                if not reply.is_success:
                    raise Retry(f"Replicate did not hand over the file (HTTP {reply.status_code}).")
                files.copy(reply.iter_bytes(), output)
        except httpx2.RequestError:
            raise Retry("The download from Replicate broke off.") from None

    def _token(self) -> str:
        """Read for each call, so that a rotated token is used at once."""
        token = aws.client("secretsmanager").get_secret_value(SecretId=self._secret).get("SecretString", "").strip()
        # Checked here because the HTTP library would quote a malformed header in its error.
        if not re.fullmatch(r"[\w-]+", token, re.ASCII):
            raise NoAccess("This server's Replicate secret must hold the API token alone, as plain text.")
        return str(token)

    def _download_headers(self, link: httpx2.URL) -> dict[str, str]:
        """A model can return any address, so only the hosts that Replicate is known to use are contacted."""
        api = httpx2.URL(self._url)
        if link.scheme == api.scheme and (link.host == api.host or f".{link.host}".endswith(_FILE_HOSTS)):
            return {"Authorization": f"Bearer {self._token()}"}
        if link.scheme == "https" and link.host.endswith(_PRESIGNED_HOSTS):
            return {}
        raise ToolError(
            f"The model's file is at {link.scheme}://{link.host}, which this server does not fetch from. "
            "Whoever runs the server can find the prediction on Replicate's website."
        )


def _as_link(model_output: object) -> httpx2.URL:
    with suppress(httpx2.InvalidURL):
        if isinstance(model_output, str) and (link := httpx2.URL(model_output)).host:
            return link
    raise ToolError("Replicate has no file for this prediction: the model made none, or it has expired.")


def _explain(status: int, text: str, headers: Mapping[str, str]) -> Exception:
    if status == 429:
        # The documented reply is "Request was throttled. Your rate limit resets in ~30s."
        wait = re.fullmatch(r"(\d+)", headers.get("Retry-After", "")) or re.search(r"~(\d+)s", text)
        return Retry("Replicate is throttling this account.", after=int(wait[1]) + 1 if wait else None)
    if status in (401, 403):
        return NoAccess("Replicate refused this server's token. Whoever runs the server should replace it.")
    if status == 402:
        return ToolError("This server's Replicate account is out of credit.")
    if status == 404:
        return ToolError("Replicate does not know that model or prediction.")
    return with_reason(f"Replicate refused the request (HTTP {status})", text)
