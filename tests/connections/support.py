import json
import re

import jwt
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.routing import Route

from lamplit.testing import MockProvider
from lamplit.testing.connecting import Browser


class Crm(MockProvider):
    """`before` runs ahead of the next token request, and `after` once it is applied. Either may give the reply."""

    def __init__(self):
        super().__init__([Route("/me", lambda it: PlainTextResponse(self.account(it)), methods=["GET", "POST"])])
        self.before = self.after = None
        self.forms = []
        self.claims = None
        """Those of the ID token that it gives, if any."""

    def expire_access_tokens(self):
        self._access.clear()

    def answer(self, form):
        before, after, self.before, self.after = self.before, self.after, None, None
        self.forms.append(form)
        if reply := before and before():
            return reply
        reply = super().answer(form)
        if self.claims:
            id_token = jwt.encode(self.claims | {"jti": str(len(self.forms))}, "k" * 32)
            reply = JSONResponse(json.loads(reply.body) | {"id_token": id_token}, reply.status_code)
        return (after and after()) or reply


def code_of(result):
    return (result.meta or {}).get("lamplit/errorCode")


def link_in(text):
    return re.search(r"https?://\S+/connections/\S+", text)[0]


def link_for(client):
    return link_in(client.call("whoami").text)


def browser_for(client):
    return Browser(client.anonymous().http)


def code_from(client, link, account):
    browser = browser_for(client)
    return browser.code_after(browser.allow(link, account))
