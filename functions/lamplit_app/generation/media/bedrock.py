"""Amazon Bedrock: Stability's models for images, and Luma's, through asynchronous invocation, for video."""

import base64
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, BinaryIO

from lamplit import Retry, ToolError, aws
from lamplit.telemetry import report
from lamplit_app.generation.media import files
from lamplit_app.generation.media.provider import NoAccess, Offer, Request, Task, filtered, unanswered, with_reason

_IMAGE_OFFERS: Mapping[Task, Offer] = {
    "generate_image": Offer(
        ["stability.stable-image-core-v1:1", "stability.sd3-5-large-v1:0", "stability.stable-image-ultra-v1:1"],
        ["1:1", "16:9", "9:16", "21:9", "9:21", "3:2", "2:3", "5:4", "4:5"],
        "Describe the picture, in English.",
    ),
    "edit_image": Offer(
        ["stability.sd3-5-large-v1:0"],
        [],
        "Redraws the whole image in its own shape. Describe the picture you want, in English, not the change.",
    ),
}
_VIDEO_OFFER = Offer(
    ["luma.ray-v2:0"],
    ["16:9", "9:16", "1:1", "4:3", "3:4", "21:9", "9:21"],
    "Describe the scene and how it moves. Makes 5 seconds at 720p.",
    idempotent=True,
)
# From 0, which returns the source, to 1, which ignores it.
_EDIT_STRENGTH = 0.7
_FILTERS = {
    "Filter reason: prompt": "the prompt",
    "Filter reason: input image": "the source image",
    "Filter reason: output image": "the image that was made",
}


class Bedrock:
    """A video's ticket is its invocation's ARN. An image comes at once, so its ticket is the image, in base64."""

    name = "Amazon Bedrock"

    def __init__(self, region: str, video_bucket: str | None) -> None:
        self._region = region
        self._video_bucket = video_bucket
        self.offers: Mapping[Task, Offer] = (
            {**_IMAGE_OFFERS, "generate_video": _VIDEO_OFFER} if video_bucket else _IMAGE_OFFERS
        )

    def owns(self, model: str) -> bool:
        return model.startswith(("stability.", "luma."))

    def start(self, request: Request) -> str:
        # The emulator would answer with made-up replies.
        if _runtime(self._region).meta.endpoint_url == os.environ.get("AWS_ENDPOINT_URL"):
            raise ToolError(f"{self.name} works only on a deployed stack. This server's AWS calls go to an emulator.")
        with self._explaining_errors(self._region):
            return self._start_video(request) if request.task == "generate_video" else self._draw(request)

    def collect(self, ticket: str, output: BinaryIO) -> bool:
        if not ticket.startswith("arn:"):
            output.write(base64.b64decode(ticket))
            return True
        region = ticket.split(":")[3]  # A deploy may have moved this server to another, and to another bucket.
        with self._explaining_errors(region):
            invocation = _runtime(region).get_async_invoke(invocationArn=ticket)
        if invocation["status"] == "Failed":
            raise with_reason(f"{self.name} could not make the video", invocation.get("failureMessage"))
        if invocation["status"] != "Completed":
            return False
        self._copy_video(region, invocation["outputDataConfig"]["s3OutputDataConfig"]["s3Uri"], output)
        return True

    def cancel(self, ticket: str) -> None:
        """Bedrock has no call that stops an asynchronous invocation. The bucket's lifecycle rule removes its output."""

    def _draw(self, request: Request) -> str:
        from botocore.exceptions import HTTPClientError, SSLError

        # A JPEG is usually small enough to go into the tool's result, where the assistant can see it.
        body: dict[str, Any] = {"prompt": request.prompt, "output_format": "jpeg"}
        if request.source:
            image = base64.b64encode(request.source.content).decode()
            body |= {"mode": "image-to-image", "image": image, "strength": _EDIT_STRENGTH}
        elif request.aspect_ratio:
            body["aspect_ratio"] = request.aspect_ratio
        try:
            response = _runtime(self._region).invoke_model(
                modelId=request.model, body=json.dumps(body), contentType="application/json", accept="application/json"
            )
            reply = json.load(response["body"])
        except (HTTPClientError, SSLError):  # The connection was made, then timed out or broke.
            raise unanswered(self.name) from None
        match reply["finish_reasons"][0]:
            case None:
                return str(reply["images"][0])
            case "Inference error":
                raise Retry(f"{self.name} failed while drawing the image.")
            case reason:
                raise filtered(self.name, _FILTERS.get(reason, f"the request ({reason})"))

    def _start_video(self, request: Request) -> str:
        shape = request.aspect_ratio or "16:9"
        # The table's name lets the role cover this stack's videos, and no others, in a bucket that it has left.
        folder = f"s3://{self._video_bucket}/bedrock/{os.environ['LAMPLIT_TABLE']}/{request.key}"
        started = _runtime(self._region).start_async_invoke(
            clientRequestToken=request.key,
            modelId=request.model,
            modelInput={"prompt": request.prompt, "aspect_ratio": shape, "duration": "5s", "resolution": "720p"},
            outputDataConfig={"s3OutputDataConfig": {"s3Uri": folder}},
        )
        return str(started["invocationArn"])

    def _copy_video(self, region: str, folder: str, output: BinaryIO) -> None:
        s3 = aws.client("s3", region_name=region)
        bucket, _, prefix = folder.removeprefix("s3://").partition("/")
        # The documentation promises an MP4 file under this prefix, but not its name.
        stored = s3.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", ())
        key = next((each["Key"] for each in stored if each["Key"].endswith(".mp4")), None)
        if key is None:
            raise ToolError(f"{self.name} finished, but left no video.")
        with closing(s3.get_object(Bucket=bucket, Key=key)["Body"]) as body:
            files.copy(body.iter_chunks(1 << 20), output)

    @contextmanager
    def _explaining_errors(self, region: str) -> Iterator[None]:
        try:
            yield
        except _runtime(region).exceptions.ClientError as error:
            code, message = error.response["Error"].get("Code"), error.response["Error"].get("Message")
            if code == "ServiceQuotaExceededException":  # Also how it says that too many videos are under way.
                raise Retry(f"{self.name} is at this account's quota.", after=60) from error
            if aws.is_transient(error) or code in ("ModelTimeoutException", "ConflictException"):
                raise Retry(f"{self.name} is busy or unavailable.") from error
            if code in ("ValidationException", "ModelErrorException"):
                raise with_reason(f"{self.name} refused the request", message) from error
            # These messages name the account and its roles, so they go to the log alone.
            report("Bedrock refused a call", error=error)
            raise NoAccess(
                f"This server cannot use that model in {region} ({code}). Whoever runs it should check that "
                "the model is active, offered in that region and enabled for the account."
            ) from error


def _runtime(region: str) -> Any:
    # botocore's own retries would repeat an order that timed out.
    once = {"mode": "standard", "total_max_attempts": 1}
    return aws.client("bedrock-runtime", region_name=region, read_timeout=120, retries=once)
