"""Which providers and models this server uses, as its environment says."""

import os
from collections.abc import Iterator, Mapping, Sequence

from pydantic import BaseModel, Field

from lamplit import ConfigurationError, Retry, ToolError
from lamplit_app.generation.media.bedrock import Bedrock
from lamplit_app.generation.media.provider import Provider, Task
from lamplit_app.generation.media.replicate import API_URL, Replicate

_MODEL_VARIABLES: Mapping[Task, str] = {
    "generate_image": "IMAGE_MODELS",
    "edit_image": "EDIT_MODELS",
    "generate_video": "VIDEO_MODELS",
}
HOW_TO_ENABLE = (
    "Whoever runs this server can enable Amazon Bedrock with the stack parameter BedrockRegion (us-west-2; for video, "
    "a stack in another region also needs BedrockVideoBucket), or Replicate with ReplicateSecretArn, the Secrets "
    "Manager secret that holds an API token. See docs/generation.md."
)


class Model(BaseModel):
    id: str
    tool: Task
    provider: str
    default: bool = Field(description="The tool uses it when no model is named.")
    aspect_ratios: list[str]
    advice: str


class Catalogue:
    def __init__(self, providers: Sequence[Provider], chosen: Mapping[Task, Sequence[str]]) -> None:
        """For a task with no entry in `chosen`, the models are the defaults of every provider."""
        self._providers = providers
        self.models = [model for task in _MODEL_VARIABLES for model in self._models_for(task, chosen.get(task))]
        self.missing = [task for task in _MODEL_VARIABLES if all(model.tool != task for model in self.models)]

    @classmethod
    def from_environment(cls) -> "Catalogue":
        providers: list[Provider] = []
        if region := os.environ.get("BEDROCK_REGION"):
            providers.append(Bedrock(region, os.environ.get("BEDROCK_VIDEO_BUCKET")))
        if secret := os.environ.get("REPLICATE_SECRET_ARN"):
            providers.append(Replicate(secret, os.environ.get("REPLICATE_URL") or API_URL))
        chosen = {
            task: [] if ids == ["none"] else ids
            for task, variable in _MODEL_VARIABLES.items()
            if (ids := os.environ.get(variable, "").replace(",", " ").split())
        }
        return cls(providers, chosen)

    def choose(self, task: Task, model: str | None, aspect_ratio: str | None) -> str:
        """Return the id of the model to use. Callers cannot spend on a model that is not listed."""
        usable = {each.id: each for each in self.models if each.tool == task}
        found = usable.get(model or next(iter(usable)))
        if found is None:
            raise ToolError(f"{task} has no model {model!r}. Its models are: {', '.join(usable)}.")
        if aspect_ratio and aspect_ratio not in found.aspect_ratios:
            advice = f"Choose from: {', '.join(found.aspect_ratios)}" if found.aspect_ratios else "Leave it out"
            raise ToolError(f"{found.id} does not take the aspect ratio {aspect_ratio}. {advice}.")
        return found.id

    def check_still_listed(self, task: Task, model: str) -> None:
        """For a job that is about to order. It waits, since the API function may be deployed before the worker."""
        if not any((each.tool, each.id) == (task, model) for each in self.models):
            raise Retry(f"This server no longer offers {model}.")

    def provider_of(self, model: str) -> Provider:
        """A job waits for one that is missing, since its order may be paid for and a deploy may bring it back."""
        for provider in self._providers:
            if provider.owns(model):
                return provider
        raise Retry(f"The provider of {model} is no longer enabled on this server.")

    def _models_for(self, task: Task, ids: Sequence[str] | None) -> Iterator[Model]:
        able = [provider for provider in self._providers if task in provider.offers]
        if ids is None:
            ids = [model for provider in able for model in provider.offers[task].default_models]
        for index, model in enumerate(dict.fromkeys(ids)):
            provider = next((provider for provider in able if provider.owns(model)), None)
            if provider is None:
                raise ConfigurationError(
                    f"{_MODEL_VARIABLES[task]} names {model!r}, which no enabled provider can run. Bedrock's ids start "
                    f"with 'stability.' or 'luma.', and Replicate's are owner/name. {HOW_TO_ENABLE}"
                )
            offer = provider.offers[task]
            yield Model(
                id=model,
                tool=task,
                provider=provider.name,
                default=index == 0,
                aspect_ratios=list(offer.aspect_ratios),
                advice=offer.advice,
            )
