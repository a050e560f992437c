"""A real S3 server on loopback: SeaweedFS, whose `weed` must be on PATH. The benchmark uses it too."""

import json
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.handlers import BUILTIN_HANDLERS

_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
_START_SECONDS = 120


@dataclass(frozen=True)
class S3:
    endpoint: str
    bucket: str
    #: The AWS_* variables of a user who may do anything, and of one who may only read.
    environment: dict[str, str]
    read_only: dict[str, str]

    def client(self) -> Any:
        return botocore.session.get_session().create_client(
            "s3",
            region_name="us-east-1",
            endpoint_url=self.endpoint,
            aws_access_key_id=self.environment["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=self.environment["AWS_SECRET_ACCESS_KEY"],
            config=Config(retries={"total_max_attempts": 1}),
        )


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def running_s3(folder: Path) -> Iterator[S3]:
    weed = shutil.which("weed")
    if weed is None:
        raise RuntimeError("SeaweedFS's `weed` is not on PATH: `make test-scale` installs it")
    ports = dict(zip(_PORTS, free_ports(len(_PORTS)), strict=True))
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    s3 = S3(endpoint, "lake", _environment(endpoint), _environment(endpoint))
    users = [_identity("writer", s3.environment, "Admin", "Write"), _identity("reader", s3.read_only)]
    (folder / "users.json").write_text(json.dumps({"identities": users}))
    options = {
        **ports,
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "s3.ip.bind": "127.0.0.1",
        "s3.config": folder / "users.json",
        "s3.port.iceberg": 0,
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 1024,
        "volume.max": 100,
    }
    command = [weed, "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
    with (folder / "log").open("wb") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server:
        try:
            _wait_until_writable(s3, server, folder / "log")
            yield s3
        finally:
            server.kill()


@contextmanager
def transfers() -> Iterator[list[int]]:
    """The size of each response to the S3 clients that are created inside the block."""
    sizes: list[int] = []

    def count(response_dict: dict[str, Any] | None, **_: Any) -> None:
        sizes.append(int(response_dict["headers"].get("content-length", 0)) if response_dict else 0)

    BUILTIN_HANDLERS.append(handler := ("response-received.s3", count))
    try:
        yield sizes
    finally:
        BUILTIN_HANDLERS.remove(handler)


def _environment(endpoint: str) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": f"KEY{secrets.token_hex(8).upper()}",
        "AWS_SECRET_ACCESS_KEY": secrets.token_hex(20),
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def _identity(name: str, environment: dict[str, str], *actions: str) -> dict[str, object]:
    keys = {"accessKey": environment["AWS_ACCESS_KEY_ID"], "secretKey": environment["AWS_SECRET_ACCESS_KEY"]}
    return {"name": name, "credentials": [keys], "actions": ["Read", "List", *actions]}


def _wait_until_writable(s3: S3, server: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    with closing(s3.client()) as client:
        while server.poll() is None and time.monotonic() < deadline:
            try:
                if not client.list_buckets()["Buckets"]:
                    client.create_bucket(Bucket=s3.bucket)
                client.put_object(Bucket=s3.bucket, Key="ready", Body=b"yes")
                return
            except (BotoCoreError, ClientError):
                time.sleep(0.2)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-3000:]}")
