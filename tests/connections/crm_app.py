"""An app with two connections, and the mock service that they lead to."""

import os
from typing import Annotated

import httpx2
from mcp.server.mcpserver import Elicit, Resolve
from mcp_types import ToolAnnotations
from pydantic import BaseModel

from lamplit import App

READ_ONLY = ToolAnnotations(read_only_hint=True)


class Confirmation(BaseModel):
    sure: bool


def make_app(url, **options):
    app = App("Sales desk")
    urls = {"authorize_url": f"{url}/authorize", "token_url": f"{url}/token", "revoke_url": f"{url}/revoke"}
    usual = {**urls, "client_id": "desk", "client_auth": "none"}
    crm = app.connection("crm", **usual | {"title": "Acme CRM", "scopes": ["contacts"]} | options)
    bank = app.connection("bank", **usual)
    http = httpx2.Client(base_url=url, auth=crm.auth)

    @app.tool(annotations=READ_ONLY)
    def whoami() -> str:
        return http.get("/me").raise_for_status().text

    @app.tool()
    async def whoami_async() -> str:
        async with httpx2.AsyncClient(auth=crm.auth) as client:
            return (await client.post(f"{url}/me", content=b"x")).raise_for_status().text

    @app.tool()
    def token() -> str:
        return crm.token()

    @app.tool(annotations=READ_ONLY)
    def on_behalf_of(subject: str) -> str:
        with app.acting_for(subject):
            return whoami()

    @app.tool(annotations=READ_ONLY)
    def both(answer: Annotated[Confirmation, Resolve(lambda: Elicit("Sure?", Confirmation))]) -> str:
        return f"{answer.sure} {httpx2.get(f'{url}/me', auth=bank.auth).text} {whoami()}"

    @app.tool()
    def crash() -> None:
        raise RuntimeError(f"GET /bot{crm.token()}/me failed")

    @app.job()
    def sync() -> str:
        return whoami()

    @app.job()
    def checked_sync(connected: Annotated[None, Resolve(crm.require)]) -> str:
        return whoami()

    return app


if url := os.environ.get("CRM_URL"):
    app = make_app(url)
