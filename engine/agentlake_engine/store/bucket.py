"""The objects under one S3 prefix. This is the only code that speaks to an object store or meets a credential."""

import base64
import copy
import hashlib
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from typing import Any

from agentlake_engine.errors import StoreError
from agentlake_engine.store.objects import CREDENTIALS_HINT, Content, Listed, missing_extra, plain_url

try:
    import botocore.session
    from botocore import exceptions
    from botocore.config import Config
except ModuleNotFoundError:
    raise missing_extra() from None

#: How many requests one process makes at a time.
PARALLEL_REQUESTS = 8
_ATTEMPTS = 3
_CONFIG = Config(
    connect_timeout=3,
    read_timeout=10,
    retries={"mode": "standard", "total_max_attempts": _ATTEMPTS},
    max_pool_connections=4 * PARALLEL_REQUESTS,
    # Many servers reject botocore's own checksums. Every write has an MD5, and the manifest checks every read.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
#: What a conditional write gets if the object is another, is being written, or is gone.
_CONFLICTS = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
_WRONG_REGION = ("AuthorizationHeaderMalformed", "IllegalLocationConstraintException", "PermanentRedirect")


class Bucket:
    """Keys are relative to the prefix. Settings and credentials are found as the AWS tools find them."""

    def __init__(self, url: str) -> None:
        self.url, self.endpoint = plain_url(url), ""
        self._name, _, self._prefix = f"{self.url}/".removeprefix("s3://").partition("/")
        # The AWS command line puts this variable before AWS_DEFAULT_REGION, and botocore does not know it.
        region = os.environ.get("AWS_REGION") or None
        with self._explained("open"):
            self._client = botocore.session.get_session().create_client("s3", region, config=_CONFIG)
        self.endpoint = re.sub(r"//.*@", "//", self._client.meta.endpoint_url)

    def below(self, folder: str) -> "Bucket":
        """Shares this one's connections."""
        inner = copy.copy(self)
        inner.url, inner._prefix = f"{self.url}/{folder}", f"{self._prefix}{folder}/"
        return inner

    def entries(self) -> tuple[list[str], list[str]]:
        """The names of the objects and of the folders right below the prefix."""
        pages = self._client.get_paginator("list_objects_v2")
        with self._explained("list"):
            found = pages.paginate(Bucket=self._name, Prefix=self._prefix, Delimiter="/").build_full_result()
        files = [entry["Key"][len(self._prefix) :] for entry in found.get("Contents", ())]
        folders = [entry["Prefix"][len(self._prefix) : -1] for entry in found.get("CommonPrefixes", ())]
        return files, [name for name in folders if name]

    def get(self, key: str, part: range | None = None) -> Content | None:
        """An object or some of its bytes, or None if there is none."""
        wanted = {"Range": f"bytes={part.start}-{part.stop - 1}"} if part else {}
        with self._explained("read"):
            try:
                return self._get({**self._address(key), **wanted}, _ATTEMPTS)
            except exceptions.ClientError as error:
                if _code(error) == "InvalidRange":
                    return Content(b"", "")
                if _code(error) != "NoSuchKey":
                    raise
        return None

    def put(self, key: str, data: bytes) -> None:
        """In one request, so the object is either whole or absent."""
        with self._explained("write to"):
            self._client.put_object(**self._address(key), **_body(data))

    def move(self, key: str, to: str) -> bool:
        """On the server, with no transfer. False if there is no such object."""
        with self._explained("write to"):
            try:
                self._client.copy_object(**self._address(to), CopySource=self._address(key))
            except exceptions.ClientError:
                # Servers differ in what they answer when the source is missing.
                if self.get(key, range(1)) is not None:
                    raise
                return False
        return self.delete(key)

    def swap(self, key: str, data: bytes, version: str | None) -> bool:
        """Writes only if the object still has that version, or with None, if there is none."""
        condition = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        with self._explained("write to"):
            try:
                self._client.put_object(**self._address(key), **_body(data), **condition)
            except exceptions.ClientError as error:
                if _status(error) == 501 or _code(error) == "NotImplemented":
                    raise self.lacks_conditions("does not support") from None
                if _code(error) not in _CONFLICTS:
                    raise
                return False
        return True

    def lacks_conditions(self, how: str) -> StoreError:
        return StoreError(
            f"{self.endpoint} {how} conditional writes (If-Match and If-None-Match), without which two publishers"
            f" could damage {self.url}",
            hint="Publish to a folder, and copy that with the server's own tool. Reading the copy needs neither.",
        )

    def delete(self, key: str) -> bool:
        with self._explained("delete from"):
            self._client.delete_object(**self._address(key))
        return True

    def list(self, folder: str = "") -> Iterator[tuple[str, Listed]]:
        pages = self._client.get_paginator("list_objects_v2")
        with self._explained("list"):
            for page in pages.paginate(Bucket=self._name, Prefix=self._prefix + (folder and f"{folder}/")):
                now = parsedate_to_datetime(page["ResponseMetadata"]["HTTPHeaders"]["date"])
                for entry in page.get("Contents", ()):
                    if not entry["Key"].endswith("/"):
                        age = (now - entry["LastModified"]).total_seconds()
                        yield entry["Key"].removeprefix(self._prefix), Listed(entry["Size"], max(age, 0))

    def _address(self, key: str) -> dict[str, str]:
        return {"Bucket": self._name, "Key": self._prefix + key}

    def _get(self, request: dict[str, str], attempts: int) -> Content:
        response = self._client.get_object(**request)
        try:
            return Content(response["Body"].read(), response["ETag"])
        except (exceptions.HTTPClientError, exceptions.IncompleteReadError):
            # botocore repeats a request only until the body begins.
            if attempts == 1:
                raise
        return self._get(request, attempts - 1)

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        """A server's words and botocore's can quote a key or a signed header, so neither is passed on."""
        try:
            yield
        except (exceptions.ClientError, exceptions.BotoCoreError, ValueError) as error:
            cause, hint = self._cause(error)
            raise StoreError(f"cannot {verb} the store {self.url}: {cause}", hint=hint) from None

    def _cause(self, error: Exception) -> tuple[str, str]:
        kind = type(error).__name__
        match error:
            case exceptions.ClientError() if _code(error) == "NoSuchBucket":
                return f"{self.endpoint} has no bucket {self._name}", "Check its name, or create it."
            case exceptions.ClientError() if _code(error) in _WRONG_REGION:
                return (
                    f"the bucket is not in the region {self._client.meta.region_name} ({_code(error)})",
                    "Set AWS_REGION to the bucket's region.",
                )
            case exceptions.ClientError() if _code(error) == "RequestTimeTooSkewed":
                return f"the clock of this machine is far from that of {self.endpoint}", "Set the clock."
            case exceptions.ClientError() if _status(error) in (401, 403) or "Token" in _code(error):
                return (
                    f"access is denied ({_code(error)})",
                    "Check the credentials. Reading needs s3:GetObject and s3:ListBucket, and publishing also"
                    " s3:PutObject and s3:DeleteObject.",
                )
            case exceptions.ClientError() if _status(error) >= 500:
                return f"{self.endpoint} answered {_code(error)}", "The fault is the server's. Try again."
            case exceptions.ClientError():
                return f"{self.endpoint} answered {_code(error)}", "Check AWS_ENDPOINT_URL and AWS_REGION."
            case exceptions.NoCredentialsError() | exceptions.PartialCredentialsError():
                return "there are no AWS credentials, or only half of them", CREDENTIALS_HINT
            case exceptions.ProfileNotFound():
                return f"there is no AWS profile {error.kwargs['profile']}", CREDENTIALS_HINT
            case exceptions.ConnectionError() | exceptions.HTTPClientError() | exceptions.IncompleteReadError():
                return f"{self.endpoint} is unreachable ({kind})", "Check the network and AWS_ENDPOINT_URL."
            case ValueError():
                return "an AWS setting is not valid", "AWS_ENDPOINT_URL must be like https://HOST:PORT."
        return f"the AWS settings cannot be used ({kind})", "Try them with `aws s3 ls`, and log in again if need be."


def _body(data: bytes) -> dict[str, Any]:
    digest = hashlib.md5(data, usedforsecurity=False).digest()
    return {"Body": io.BytesIO(data), "ContentMD5": base64.b64encode(digest).decode()}


def _code(error: Any) -> str:
    return str(error.response.get("Error", {}).get("Code", ""))


def _status(error: Any) -> int:
    return int(error.response["ResponseMetadata"]["HTTPStatusCode"])
