"""What a view's tool requires, its page requires too. So do a prompt's completions."""

import pytest
from mcp.shared.exceptions import MCPError
from mcp_types import Completion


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


@pytest.mark.parametrize("prompt", ["made_up", "greet"])
def test_naming_another_prompt_does_not_get_a_guarded_ones_completions(app, serve, prompt):
    app.prompt("dismiss", groups=["board"])(lambda employee: employee)
    app.prompt("greet")(lambda language: language)

    @app.completion()
    async def complete(ref, argument, context):
        return Completion(values=["French"] if argument.name == "language" else ["Ben"])

    def completions(prompt, argument):
        params = {"ref": {"type": "ref/prompt", "name": prompt}, "argument": {"name": argument, "value": ""}}
        return serve(app).request("completion/complete", params)["completion"]["values"]

    assert completions("greet", "language") == ["French"]
    with pytest.raises(MCPError, match="members of: board"):
        completions(prompt, "employee")
