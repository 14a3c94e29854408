"""What a view's tool requires, its page requires too."""

import pytest
from mcp.shared.exceptions import MCPError


@pytest.mark.parametrize("is_also_for_everyone", [False, True])
def test_a_page_is_read_only_by_those_who_see_a_tool_that_shows_it(app, serve, is_also_for_everyone):
    app.view("view.html", name="salaries", groups=["board"])(lambda: None)
    if is_also_for_everyone:
        app.view("view.html", name="holidays")(lambda: None)
    client, uri = serve(app), "ui://safety/view.html"
    assert client.as_user("ana", groups=["board"]).request("resources/read", {"uri": uri})["contents"]
    if is_also_for_everyone:
        assert client.request("resources/read", {"uri": uri})["contents"]
    else:
        with pytest.raises(MCPError, match="Unknown resource"):
            client.request("resources/read", {"uri": uri})
