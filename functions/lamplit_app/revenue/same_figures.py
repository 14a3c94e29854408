"""Keeps a job on the figures that its caller saw, when a deploy changes the organisation claim in between."""

from typing import Annotated

from mcp.server.mcpserver import Resolve

from lamplit import ToolError
from lamplit_app.revenue.store import organisation_claim


async def _claim_at_the_call() -> str | None:
    return organisation_claim()


ClaimAtTheCall = Annotated[str | None, Resolve(_claim_at_the_call)]
"""Give it the default None, for jobs from a release that had no organisations."""


def check_same_figures(claim_at_the_call: str | None) -> None:
    if claim_at_the_call != organisation_claim():
        raise ToolError("A deploy has changed which organisation's figures you see. Start this again in a minute.")
