import pytest

from anchorlab.core.problems import read_problems


@pytest.fixture
def read(tmp_path):
    def saved_and_read(suffix, content, **flags):
        path = tmp_path / f"mine.{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_problems(path, **flags)

    return saved_and_read
