"""Loopback servers that speak Replicate's and Bedrock's documented wire formats. Each is a context manager."""

import base64
import io
import json
import re
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from PIL import Image

from lamplit import aws

TOKEN = "r8_0123456789abcdefghijklmnopqrstuvwxyz"
MP4 = b"\x00\x00\x00\x18ftypmp42" + bytes(1000)
HANG_UP = "hang up"


def picture(format="PNG", colour="teal"):
    content = io.BytesIO()
    Image.new("RGB", (64, 64), colour).save(content, format)
    return content.getvalue()


@dataclass
class Seen:
    method: str
    path: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Loopback:
    """Keeps every request. Replies in `faults` go out first, one a request: (status, body, headers) or HANG_UP."""

    def __init__(self):
        self.requests = []
        self.faults = []

    def __enter__(self):
        loopback = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Seen(self.command, unquote(self.path), self.headers, body)
                loopback.requests.append(request)
                reply = loopback.faults.pop(0) if loopback.faults else loopback.answer(request)
                if reply == HANG_UP:
                    return
                status, body, headers = reply
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            def do_POST(self):
                self.do_GET()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Delivery(Loopback):
    """The host that serves Replicate's output files. Its API reference says that they need the token."""

    content = b""

    def answer(self, request):
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, b"", {}
        return 200, self.content, {"Content-Type": "application/octet-stream"}


class Replicate(Loopback):
    """A prediction reports `statuses` in turn, one a poll, and stays at the last. `delivery.content` is its file."""

    def __init__(self):
        super().__init__()
        self.delivery = Delivery()
        self.delivery.content = picture()
        self.statuses = ["starting", "processing", "succeeded"]
        self.error = None
        self.orders, self.cancelled, self._polls = [], [], {}

    def __enter__(self):
        self.output = [f"{self.delivery.__enter__().url}/xezq/out-0"]
        return super().__enter__()

    def __exit__(self, *_):
        self.delivery.__exit__()
        super().__exit__()

    @property
    def environment(self):
        return {"REPLICATE_SECRET_ARN": self.secret, "REPLICATE_URL": f"{self.url}/v1"}

    @property
    def secret(self):
        return f"replicate-token-{self._server.server_port}"

    def store_token(self, token=TOKEN):
        """Put the token in the Secrets Manager of the local stack that is active."""
        secrets = aws.client("secretsmanager")
        try:
            secrets.create_secret(Name=self.secret, SecretString=token)
        except secrets.exceptions.ResourceExistsException:
            secrets.put_secret_value(SecretId=self.secret, SecretString=token)

    def answer(self, request):
        route = f"{request.method} {request.path}"
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"title": "Unauthenticated", "detail": "You did not pass a valid token", "status": 401}, {}
        if route == "POST /v1/files":
            return 201, {"id": "upload", "urls": {"get": f"{self.url}/v1/files/upload"}}, {}
        if re.fullmatch(r"POST /v1(/models/[\w-]+/[\w.-]+)?/predictions", route):
            self.orders.append(request)
            id = f"p{len(self.orders)}"
            self._polls[id] = 0
            return 201, self._prediction(id, "starting"), {}
        if found := re.fullmatch(r"GET /v1/predictions/(p\d+)", route):
            status = self.statuses[min(self._polls[found[1]], len(self.statuses) - 1)]
            self._polls[found[1]] += 1
            return 200, self._prediction(found[1], "canceled" if found[1] in self.cancelled else status), {}
        if found := re.fullmatch(r"POST /v1/predictions/(p\d+)/cancel", route):
            self.cancelled.append(found[1])
            return 200, self._prediction(found[1], "canceled"), {}
        return 404, {"detail": "Not found.", "status": 404}, {}

    def _prediction(self, id, status):
        return {
            "id": id,
            "status": status,
            "output": self.output if status == "succeeded" else None,
            "error": self.error if status == "failed" else None,
            "data_removed": False,
            "urls": {"get": f"{self.url}/v1/predictions/{id}", "cancel": f"{self.url}/v1/predictions/{id}/cancel"},
        }


class Bedrock(Loopback):
    """Draws `image` unless there is a `finish_reason`. A video reports `statuses` in turn and is written to S3."""

    ARN = "arn:aws:bedrock:us-west-2:123456789012:async-invoke/abcdef123456"

    def __init__(self):
        super().__init__()
        self.image, self.video = picture("JPEG"), MP4
        self.finish_reason = None
        self.statuses = ["InProgress", "InProgress", "Completed"]
        self.orders = []

    @property
    def environment(self):
        return {"BEDROCK_REGION": "us-west-2", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": self.url}

    @staticmethod
    def error(status, code, message="It went wrong."):
        return status, {"message": message}, {"x-amzn-ErrorType": code}

    def answer(self, request):
        route = f"{request.method} {request.path}"
        if re.fullmatch(r"POST /model/[\w.:-]+/invoke", route):
            self.orders.append(request)
            if self.finish_reason:
                return 200, {"finish_reasons": [self.finish_reason]}, {}
            return 200, {"seeds": [1], "finish_reasons": [None], "images": [base64.b64encode(self.image).decode()]}, {}
        if route == "POST /async-invoke":
            self.orders.append(request)
            return 200, {"invocationArn": self.ARN}, {}
        if route == f"GET /async-invoke/{self.ARN}" and "/us-west-2/" in request.headers["Authorization"]:
            return 200, self._invocation(self.statuses.pop(0) if len(self.statuses) > 1 else self.statuses[0]), {}
        return self.error(404, "ResourceNotFoundException")

    def _invocation(self, status):
        folder = self.orders[-1].json["outputDataConfig"]["s3OutputDataConfig"]["s3Uri"] + self.ARN[-13:]
        bucket, _, prefix = folder.removeprefix("s3://").partition("/")
        if status == "Completed":
            aws.client("s3").put_object(Bucket=bucket, Key=f"{prefix}/manifest.json", Body=b"{}")
            if self.video:
                aws.client("s3").put_object(Bucket=bucket, Key=f"{prefix}/output.mp4", Body=self.video)
        return {
            "invocationArn": self.ARN,
            "modelArn": "arn:aws:bedrock:us-west-2::foundation-model/luma.ray-v2:0",
            "status": status,
            "submitTime": "2027-01-01T00:00:00Z",
            "outputDataConfig": {"s3OutputDataConfig": {"s3Uri": folder}},
        } | ({"failureMessage": "The prompt was blocked."} if status == "Failed" else {})
