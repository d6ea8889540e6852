import pytest

from wamprobe.plugin import sampled_digest


def digest_of(folder, content, name="data"):
    (folder / name).write_bytes(content)
    return sampled_digest(folder / name)


@pytest.mark.parametrize("size", [1, 4097, 2**18 - 1, 2**18])
def test_a_small_file_is_read_whole(tmp_path, size):
    zeros = digest_of(tmp_path, bytes(size))
    for place in {*range(0, size, 4001), size - 1}:
        assert digest_of(tmp_path, bytes(place) + b"x" + bytes(size - place - 1)) != zeros


def test_a_large_file_is_known_by_its_size_its_ends_and_any_long_stretch(tmp_path):
    size, stretch = 2**22, 2**22 // 60
    contents = [bytes(size), bytes(size + 1), b"x" + bytes(size - 1), bytes(size - 1) + b"x", b""]
    contents.append(bytes(10**6) + b"x" * stretch + bytes(size - 10**6 - stretch))
    assert len({digest_of(tmp_path, content) for content in contents}) == len(contents)
    assert digest_of(tmp_path, contents[2], "copy") == digest_of(tmp_path, contents[2])
