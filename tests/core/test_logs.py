import gzip

from app.core import log_blocks
from app.core.log_store import FolderStore


def test_a_window_reads_only_its_blocks_and_the_whole_is_one_gzip_file(tmp_path, monkeypatch):
    monkeypatch.setattr(log_blocks, "BLOCK_BYTES", 100)
    lines = [f"line {number}\r".encode() for number in range(1, 1001)]
    chunks = [line + b"\n" for line in lines[:-1]] + lines[-1:]
    store = FolderStore(tmp_path)
    log = log_blocks.pack(store, "1/2.log.gz", chunks)
    assert log.lines == 1000
    assert (
        gzip.decompress((tmp_path / log.key).read_bytes())
        == b"".join(log_blocks.read_chunks(store, log))
        == b"".join(chunks)
    )
    for first, last in ((1, 1), (95, 130), (990, 2000)):
        assert log_blocks.read_lines(store, log, first, last) == lines[first - 1 : last]

    with (tmp_path / log.key).open("r+b") as file:
        file.write(bytes(log.blocks[-1].offset))
    assert log_blocks.read_lines(store, log, 1000, 1000) == lines[-1:]
