import pytest

from oarlock.paddle import vision


@pytest.fixture
def eager(as_2_4, eager_mode):
    yield
    vision.set_image_backend("pil")
