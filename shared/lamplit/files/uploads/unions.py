"""An upload is sent as its id, which is text. So in a union, `str` can take it, and the tool would get no file."""

from pydantic import BaseModel

from lamplit.core.errors import ConfigurationError
from lamplit.storage.schemas import alternatives, nodes_in


def check_no_id_is_taken_for_text(tool: str, arguments: type[BaseModel]) -> None:
    nodes = list(nodes_in(arguments.__pydantic_core_schema__))
    definitions = {node["ref"]: node for node in nodes if "ref" in node}
    upload_fields = [node["schema"] for node in nodes if hasattr(node.get("cls"), "__is_upload__")]
    for union in (node for node in nodes if node["type"] == "union"):
        choices = [each[0] if isinstance(each, tuple) else each for each in union["choices"]]
        takes_text = [each["type"] == "str" and "pattern" not in each for each in choices]
        for place, choice in enumerate(choices):
            rivals = takes_text[:place] if union.get("mode") == "left_to_right" else takes_text
            if any(rivals) and any(each in upload_fields for each in alternatives(choice, definitions)):
                raise ConfigurationError(
                    f"{tool!r} takes an `Upload | str`, which would get a file's id as text. Give each its own "
                    "parameter, or write `Annotated[Upload | str, Field(union_mode='left_to_right')]`."
                )
