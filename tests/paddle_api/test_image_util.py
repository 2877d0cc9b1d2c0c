import io

import numpy as np
import pytest
from PIL import Image

from oarlock.errors import ArgumentError
from oarlock.paddle.utils import image_util

PIXELS = np.arange(60.0).reshape(3, 4, 5)


def test_crops_take_the_middle_and_pad_with_zeros():
    np.testing.assert_array_equal(image_util.crop_img(PIXELS, 2), PIXELS[:, 1:3, 1:3])
    assert image_util.crop_img(np.array([[1, 2, 3, 4]]), 2, color=False).tolist() == [[2, 3], [0, 0]]
    np.testing.assert_array_equal(image_util.preprocess_img(PIXELS, 6, 2, False)[:4], [0, 1, 5, 6])
    with pytest.raises(ArgumentError, match="has 3 axes"):
        image_util.crop_img(PIXELS[0], 2)


def test_training_crops_go_everywhere_both_ways():
    np.random.seed(0)
    found = {tuple(image_util.crop_img(PIXELS, 4, test=False)[0, 0]) for _ in range(50)}
    assert found == {(0, 1, 2, 3), (1, 2, 3, 4), (3, 2, 1, 0), (4, 3, 2, 1)}


def test_ten_crops():
    crops = image_util.oversample([PIXELS[0, ..., None]], (2, 2))
    assert crops.shape == (10, 2, 2, 1)
    assert crops[:, 0, 0, 0].tolist() == [0, 3, 10, 13, 6, 1, 4, 11, 14, 7]


def test_files(tmp_path):
    Image.new("RGB", (9, 6), (1, 2, 3)).save(file := io.BytesIO(), "PNG")
    assert image_util.decode_jpeg(file.getvalue())[:, 5, 8].tolist() == [1, 2, 3]
    assert image_util.resize_image(image_util.load_image(file), 4).size == (6, 4)
    np.savez(tmp_path / "meta", data_mean=np.arange(16))
    assert image_util.load_meta(tmp_path / "meta.npz", 4, 2, color=False).tolist() == [[5, 6], [9, 10]]


def test_transformer():
    transformer = image_util.ImageTransformer((2, 0, 1), (2, 1, 0), np.array([1, 2, 3]))
    assert transformer.transformer(np.array([[[10.0, 20, 30]]])).tolist() == [[[29]], [[18]], [[7]]]
