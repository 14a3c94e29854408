"""Adds a connection's tools, pages and questions to a server."""

from typing import Any

from lamplit.connections.asking import AskToConnect
from lamplit.connections.connection import Connection
from lamplit.connections.pages import Pages
from lamplit.connections.provider import ConnectionOptions, Provider
from lamplit.connections.tools import add_tools
from lamplit.server.server import Server
from lamplit.server.tools import Tools


def declare(server: Server[Any], tools: Tools, name: str, options: ConnectionOptions) -> Connection:
    connection = Connection(Provider.declared(name, options), server.table)
    add_tools(tools, connection)
    server.custom_routes[:0] = Pages(connection, server.name).routes()  # Before any catch-all of the app's.
    server.middleware.append(AskToConnect(connection, server.tool_manager))
    return connection
