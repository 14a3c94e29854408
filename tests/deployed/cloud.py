"""An emulated AWS account that enforces IAM, and the stacks deployed to it."""

import io
import json
import os
import re
import time
import tomllib
import zipfile
from contextlib import contextmanager
from pathlib import Path

import anyio
import boto3
import httpx2
import yaml
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ElicitResult

from tests.deployed.tools import TOOLS, environment, eventually, free_port, run, server

HERE = Path(__file__).parent
ADD_AUDIENCE = """
def handler(event, context):
    claims = {"claimsToAddOrOverride": {"aud": %r}}
    return event | {"response": {"claimsAndScopeOverrideDetails": {"accessTokenGeneration": claims}}}
"""


@contextmanager
def running_cloud(folder, kept):
    """`kept` is a folder for code, zipped and extracted, which several clouds may share."""
    port = free_port()
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "AUTH": "true",
        "GATEWAY_PORT": str(port),
        # Without these three it may listen on every interface.
        "BIND_HOST": "127.0.0.1",
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        "DOCKER_HOST": f"unix://{folder}/no-docker",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    command = [TOOLS / "cloud/bin/python", "-P", HERE / "quick_ministack.py", kept]
    with server(command, port, cwd=folder, env=env, log=folder / "cloud.log"):
        yield Cloud(f"http://127.0.0.1:{port}", kept)


class Cloud:
    """Whatever is here beyond `sam deploy` makes up for something that the emulator lacks and AWS has."""

    def __init__(self, url, kept):
        self.url = url
        self._sam = [TOOLS / "sam/bin/python", "-P", HERE / "quick_sam.py", kept]
        self._session = boto3.Session("test", "test", region_name="us-east-1")

    def client(self, service):
        return self._session.client(service, endpoint_url=self.url)

    def email_to(self, address):
        [sent] = httpx2.get(f"{self.url}/_ministack/ses/messages").json()["messages"].values()
        [message] = [message for message in sent if address in message["To"]]
        return message["BodyText"]

    def deploy(self, project, name, **parameters):
        """Deploys a built project as the stack `name`."""
        overrides = project / f"{name}-parameters.yaml"
        overrides.write_text(json.dumps(parameters))
        options = ["--resolve-s3", "--capabilities", "CAPABILITY_IAM", "--parameter-overrides", f"file://{overrides}"]
        return self._sam_deploy(project, name, "--stack-name", name, *options)

    def deploy_environment(self, project, environment="default"):
        """Deploys a built project with only what its samconfig.toml says. A question would fail it."""
        settings = tomllib.loads((project / "samconfig.toml").read_text())[environment]["deploy"]["parameters"]
        options = [] if environment == "default" else ["--config-env", environment]
        return self._sam_deploy(project, settings["stack_name"], *options)

    def _sam_deploy(self, project, name, *options):
        _drop_unknown_resources(project / ".aws-sam/build/Clients/template.yaml")
        _name_alarms_without_arns(project / ".aws-sam/build/Monitoring/template.yaml")
        _send_no_pings_unless_asked(project / ".aws-sam/build/template.yaml")
        run(*self._sam, "deploy", *options, cwd=project, env=environment(self.url))
        stack = Stack(self, name)
        self._create_routes(stack)
        self._grant_the_secret_by_arn(stack)
        self._turn_concurrency_into_a_number(stack)
        return stack

    def _create_routes(self, stack):
        """The emulator ignores an HTTP API's OpenAPI body."""
        template = self.client("cloudformation").get_template(StackName=stack.name, TemplateStage="Processed")
        gateway, api = self.client("apigatewayv2"), stack.resources["HttpApi"]
        if gateway.get_routes(ApiId=api)["Items"]:
            return
        for path, methods in template["TemplateBody"]["Resources"]["HttpApi"]["Properties"]["Body"]["paths"].items():
            target = methods["x-amazon-apigateway-any-method"]["x-amazon-apigateway-integration"]
            function = re.search(r"functions/\$\{(\w+)\}", target["uri"]["Fn::Sub"])[1]
            integration = gateway.create_integration(
                ApiId=api,
                IntegrationType=target["type"].upper(),
                IntegrationUri=stack.resources[function],
                PayloadFormatVersion=target["payloadFormatVersion"],
            )
            gateway.create_route(ApiId=api, RouteKey=path, Target=f"integrations/{integration['IntegrationId']}")

    def _grant_the_secret_by_arn(self, stack):
        """On AWS, !Ref of a secret is its ARN. Here it is its name, which grants nothing."""
        iam, name = self.client("iam"), stack.resources["RequestStateSecret"]
        arn = self.client("secretsmanager").describe_secret(SecretId=name)["ARN"]
        policy = {"RoleName": stack.resources["ApiRole"], "PolicyName": "Api"}
        document = json.dumps(iam.get_role_policy(**policy)["PolicyDocument"])
        iam.put_role_policy(**policy, PolicyDocument=document.replace(f'"{name}"', f'"{arn}"'))

    def _turn_concurrency_into_a_number(self, stack):
        """A parameter arrives as text, which CloudFormation converts and the emulator's poller stumbles over."""
        functions, source = self.client("lambda"), stack.resources["WorkerFunctionJobs"]
        limit = functions.get_event_source_mapping(UUID=source)["ScalingConfig"]["MaximumConcurrency"]
        functions.update_event_source_mapping(UUID=source, ScalingConfig={"MaximumConcurrency": int(limit)})


def _drop_unknown_resources(built_template):
    unknown = ("AWS::Cognito::CIMDPolicy", "AWS::Cognito::ManagedLoginBranding")
    template = yaml.safe_load(built_template.read_text())
    template["Resources"] = {name: it for name, it in template["Resources"].items() if it["Type"] not in unknown}
    built_template.write_text(json.dumps(template))


def _send_no_pings_unless_asked(built_template):
    """A ping fetches the issuer's keys, and a pool here names the real Cognito as its issuer."""
    default = re.compile(r"(\n  WarmInstances:\n(?:    .*\n)*?    Default: )\d")
    template, count = default.subn(r"\g<1>0", built_template.read_text())
    assert count == template.count("\n  WarmInstances:")  # The first release has no pings.
    built_template.write_text(template)


def _name_alarms_without_arns(built_template):
    """When the emulator updates a nested stack, it forgets the attributes of the resources that did not change."""
    template = json.dumps(yaml.safe_load(built_template.read_text()))
    built_template.write_text(re.sub(r"\$\{(\w+)\.Arn\}", r"${\1}", template))


class Stack:
    def __init__(self, cloud, name):
        self.cloud, self.name = cloud, name
        formation = cloud.client("cloudformation")
        outputs = formation.describe_stacks(StackName=name)["Stacks"][0]["Outputs"]
        self.outputs = {output["OutputKey"]: output["OutputValue"] for output in outputs}
        resources = formation.describe_stack_resources(StackName=name)["StackResources"]
        self.resources = {resource["LogicalResourceId"]: resource["PhysicalResourceId"] for resource in resources}

    @property
    def host(self):
        """The emulator's gateway has a port and no TLS. The function is told only its host, as on AWS."""
        return f"{self.resources['HttpApi']}.execute-api.localhost"

    @property
    def public_url(self):
        return f"https://{self.host}/mcp"

    def http(self, method, path, token=None, **options):
        return httpx2.request(method, self.cloud.url + path, headers=self._headers(token), timeout=120, **options)

    def call(self, token, tool, arguments=None, *, mode="auto"):
        result = self._with_sdk_client(token, mode, lambda client: client.call_tool(tool, arguments))
        assert not result.is_error, result.content
        return result

    def page(self, token, tool, *, mode):
        async def read(client):
            [view] = [listed for listed in (await client.list_tools()).tools if listed.name == tool]
            return (await client.read_resource(view.meta["ui"]["resourceUri"])).contents[0].text

        return self._with_sdk_client(token, mode, read)

    def finished(self, token, job, tool="get_generation", **options):
        def look():
            now = self.call(token, tool, {"id": job["id"]}, **options).structured_content
            return now["status"] not in ("queued", "processing") and now

        return eventually(look)

    def download(self, url):
        return httpx2.get(self.http("GET", httpx2.URL(url).path).headers["location"]).raise_for_status().content

    def command(self, program, *arguments):
        """Runs `lamplit` or `lamplit-revenue` as an operator would."""
        return run(program, *arguments, "--stack", self.name, env=environment(self.cloud.url))

    @contextmanager
    def worker_paused(self):
        """Stops deliveries from the job queue. Dead letters are still delivered."""
        functions, source = self.cloud.client("lambda"), self.resources["WorkerFunctionJobs"]
        functions.update_event_source_mapping(UUID=source, Enabled=False)
        try:
            yield
        finally:
            functions.update_event_source_mapping(UUID=source, Enabled=True)

    def allow_plain_http(self):
        """The emulator has no TLS, but it does enforce the bucket's TLS-only policy."""
        self.cloud.client("s3").delete_bucket_policy(Bucket=self.outputs["BucketName"])

    def trust(self, issuer):
        """Lets a `LocalIssuer` sign tokens in place of the stack's own issuer."""
        no_cognito = {
            f"LAMPLIT_{name}": "" for name in ("COGNITO_DOMAIN", "AUTHORIZATION_SERVER", "CLIENT_REGISTRATION")
        }
        keys = {name: issuer.environment()[name] for name in ("LAMPLIT_ISSUER", "LAMPLIT_JWKS")}
        self.replace_api_instances(**no_cognito, **keys)

    def use_the_emulated_pools_keys(self):
        """Its tokens name the real Cognito as their issuer, which the function must not ask for keys."""
        keys = httpx2.get(f"{self.cloud.url}/{self.outputs['UserPoolId']}/.well-known/jwks.json").raise_for_status()
        self.replace_api_instances(LAMPLIT_JWKS=keys.text)

    def put_the_url_in_access_tokens(self):
        """Cognito makes a client's `resource` the token's `aud`. Here it takes a trigger."""
        with zipfile.ZipFile(code := io.BytesIO(), "w") as archive:
            archive.writestr("trigger.py", ADD_AUDIENCE % self.outputs["McpUrl"])
        trigger = self.cloud.client("lambda").create_function(
            FunctionName=f"{self.name}-audience",
            Runtime="python3.13",
            Handler="trigger.handler",
            Code={"ZipFile": code.getvalue()},
            Role=self.cloud.client("iam").get_role(RoleName=self.resources["ApiRole"])["Role"]["Arn"],
        )
        self.cloud.client("cognito-idp").update_user_pool(
            UserPoolId=self.outputs["UserPoolId"],
            LambdaConfig={"PreTokenGenerationConfig": {"LambdaVersion": "V2_0", "LambdaArn": trigger["FunctionArn"]}},
        )

    def replace_api_instances(self, **changes):
        """A change to a function's settings ends its processes, here as on AWS."""
        functions, name = self.cloud.client("lambda"), self.outputs["ApiFunctionName"]
        variables = functions.get_function_configuration(FunctionName=name)["Environment"]["Variables"]
        functions.update_function_configuration(
            FunctionName=name, Environment={"Variables": variables | changes | {"REPLACED": str(time.time())}}
        )
        version = functions.publish_version(FunctionName=name)["Version"]
        functions.update_alias(FunctionName=name, Name="live", FunctionVersion=version)
        live = functions.get_function_configuration(FunctionName=name, Qualifier="live")["Environment"]["Variables"]
        assert changes.items() <= live.items()

    def delete(self):
        formation = self.cloud.client("cloudformation")
        formation.delete_stack(StackName=self.name)
        formation.get_waiter("stack_delete_complete").wait(StackName=self.name, WaiterConfig={"Delay": 1})

    def _headers(self, token):
        return {"Host": self.host} | ({"Authorization": f"Bearer {token}"} if token else {})

    def _with_sdk_client(self, token, mode, act):
        async def session():
            async with httpx2.AsyncClient(headers=self._headers(token), timeout=120) as http:
                transport = streamable_http_client(f"{self.cloud.url}/mcp", http_client=http)
                async with Client(transport, mode=mode, elicitation_callback=_say_yes) as client:
                    return await act(client)

        return anyio.run(session)


async def _say_yes(context, question):
    return ElicitResult(action="accept", content={"sure": True})
