import os
from importlib.resources import files
from pathlib import Path

import pytest

import guided


@pytest.fixture(scope="session")
def test_data():
    folder = os.environ.get("GUIDED_TEST_DATA")
    if not folder:
        pytest.skip("needs the public test data: set GUIDED_TEST_DATA to its folder")
    return Path(folder)


@pytest.fixture(scope="session")
def mistral_files():
    return Path(str(files("mistral_common") / "data"))


@pytest.fixture(scope="session")
def tekken(mistral_files):
    return guided.Vocabulary.load(mistral_files / "tekken_240911.json")


@pytest.fixture(scope="session")
def byte_vocabulary():
    """Token b is the byte b, and 256 stops."""
    return guided.Vocabulary.from_bytes([bytes([b]) for b in range(256)] + [None], [256])
