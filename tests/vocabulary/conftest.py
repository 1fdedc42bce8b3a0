import pytest

import guided
from tests.support.tokenizer_files import write


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GUIDED_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def load(tmp_path):
    """Saves a tokenizer, with files of settings beside it, and loads it."""

    def load(content, files=None, **options):
        for name, settings in (files or {}).items():
            write(tmp_path / name, settings)
        return guided.Vocabulary.load(write(tmp_path / "tokenizer.model", content), **options)

    return load
