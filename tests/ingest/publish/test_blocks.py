import io
from concurrent.futures import ThreadPoolExecutor

from agentlake_engine.store.blocks import BlockReader, block_checksums
from agentlake_engine.store.manifest import File


def test_threads_that_share_a_reader_each_read_where_they_sought():
    data = bytes(range(256))
    file = File(path="data/a.parquet", bytes=len(data), checksum="", mtime_ns=0, blocks=block_checksums(data))

    def fill(file, copy, part):
        copy.seek(part.start)
        copy.write(data[part.start : part.stop])

    with BlockReader(file, io.BytesIO(), fill) as reader, ThreadPoolExecutor(1) as other:
        reader.seek(10)
        other.submit(reader.seek, 200).result()
        assert (reader.read(2), other.submit(reader.read, 2).result()) == (data[10:12], data[200:202])
