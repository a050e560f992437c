"""Publishing to S3: what holds for any target, and publishers that overlap."""

import shutil
from contextlib import contextmanager
from functools import partial
from itertools import count

import pytest
from botocore.awsrequest import AWSResponse
from botocore.handlers import BUILTIN_HANDLERS

import agentlake
from agentlake_engine.errors import StoreError
from agentlake_engine.store.bucket import Bucket
from tests.ingest.publish.test_publish import TestAnyTarget  # noqa: F401
from tests.ingest.publish.test_tables import TestAnyTablesTarget, is_complete, messages, publish  # noqa: F401
from tests.ingest.upkeep.test_restore import TestAnyCopy, original  # noqa: F401
from tests.support.publishing import keys_for, keys_of, on_step, sessions, stop
from tests.support.syncing import manifest_of

pytestmark = [pytest.mark.scale, pytest.mark.usefixtures("cache")]


@contextmanager
def hooked(event, handler):
    """For the clients that are created inside the block."""
    BUILTIN_HANDLERS.append((event, handler))
    try:
        yield
    finally:
        BUILTIN_HANDLERS.remove((event, handler))


def overtaken_at(step, slow, quick):
    """Runs ``quick`` in full before a chosen request of ``slow``. False if that has fewer requests."""
    requests, ran = count(), []

    def pause(params, **_):
        copies = "/data/" in params.get("Key", "") or "/index/" in params.get("Key", "")
        if not copies and not ran and next(requests) == step:
            ran.append(True)
            quick()

    with hooked("before-parameter-build.s3", pause):
        slow()
    return bool(ran)


def publish_unless_outdated(url, store):
    try:
        agentlake.publish(url, store, grace=0)
    except StoreError as error:
        assert "which is newer" in error.message


@pytest.mark.parametrize(("slow", "quick"), [(1, 2), (2, 1), (2, 0), (0, 2), (2, 2)])
def test_wherever_two_publishers_overlap_the_newer_snapshot_ends_up_whole(history, url, slow, quick):
    for step in count(quick, 3):
        place = f"{url}/{step}"
        agentlake.publish(place, history[0])
        with pytest.raises(KeyboardInterrupt):
            agentlake.publish(place, history[1], progress=on_step("Copying", stop))
        publishers = [lambda n=n, place=place: publish_unless_outdated(place, history[n]) for n in (slow, quick)]
        if not overtaken_at(step, *publishers):
            break
        assert keys_of(place) >= keys_for(history[2])
        assert Bucket(place).get("CURRENT").data.decode().strip() == manifest_of(history[2]).id
    assert step > 10


def test_the_manifest_and_then_the_pointer_are_written_last(history, url):
    keys = []
    with hooked("before-parameter-build.s3.PutObject", lambda params, **_: keys.append(params["Key"])):
        agentlake.publish(url, history[0])
    assert [key.split("our lake/")[1] for key in keys[-2:]] == [
        f"manifests/{manifest_of(history[0]).id}.json",
        "CURRENT",
    ]


def test_of_two_stores_that_publish_first_at_once_one_is_refused(history, url, tmp_path):
    agentlake.sync(history[0].parent / "projects", tmp_path / "other")
    overtake = on_step("Copying", lambda: agentlake.publish(url, tmp_path / "other", grace=0))
    with pytest.raises(StoreError, match="another store"):
        agentlake.publish(url, history[0], progress=overtake)
    assert sessions(url) == ["s1", "s2", "s3"]
    agentlake.publish(url, tmp_path / "other", grace=0)
    assert keys_of(url) == keys_for(tmp_path / "other")


@pytest.mark.parametrize("condition", ["IfMatch", "IfNoneMatch"])
def test_nothing_is_published_where_conditions_have_no_effect(history, url, condition):
    def drop(params, **_):
        params.pop(condition, None)

    with hooked("before-parameter-build.s3.PutObject", drop), pytest.raises(StoreError, match="ignores conditional"):
        agentlake.publish(url, history[0])


def test_a_server_that_rejects_conditions_is_named(history, url):
    def reject(params, **_):
        if "If-None-Match" in params["headers"]:
            return AWSResponse("", 501, {}, None), {
                "Error": {"Code": "NotImplemented"},
                "ResponseMetadata": {"HTTPStatusCode": 501},
            }
        return None

    with hooked("before-call.s3.PutObject", reject), pytest.raises(StoreError, match="does not support conditional"):
        agentlake.publish(url, history[0])


def test_requests_have_the_chosen_region_and_only_the_checksum_that_every_server_knows(history, url, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-2")
    sent = []
    with hooked("before-send.s3", lambda request, **_: sent.append(request)):
        agentlake.publish(url, history[0])
    assert all(b"/eu-west-2/s3/" in request.headers["Authorization"] for request in sent)
    assert all("Content-MD5" in request.headers for request in sent if request.method == "PUT")
    assert not [name for request in sent for name in request.headers if "checksum" in name.lower()]


@pytest.mark.parametrize(("slow", "quick"), [(1, 2), (2, 1)])
def test_wherever_two_publishers_of_tables_overlap_no_row_is_there_twice(history, url, tmp_path, slow, quick):
    stores = {1: history[1], 2: shutil.copytree(history[2], tmp_path / "relabelled")}
    agentlake.sync(store=stores[2], user="someone else")

    def unless_outdated(place, store):
        try:
            publish(place, store)
        except StoreError as error:
            assert "which is newer" in error.message

    for step in count(quick, 4):
        publish(place := f"{url}/{step}", history[0])
        if not overtaken_at(step, *(partial(unless_outdated, place, stores[n]) for n in (slow, quick))):
            break
        assert (list(messages(place).values()), is_complete(place)) == ([1] * 12, True)
    assert step > 10


def test_a_prefix_with_other_contents_is_refused(history, url):
    Bucket(url).put("photos/1.jpg", b"mine")
    with pytest.raises(StoreError, match="already holds photos"):
        agentlake.publish(url, history[0])


def test_a_key_that_may_only_read_cannot_publish(history, url, s3, monkeypatch):
    agentlake.publish(url, history[0])
    for name, value in s3.read_only.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(StoreError, match="access is denied"):
        agentlake.publish(url, history[1])
    assert sessions(url) == ["s1"]
