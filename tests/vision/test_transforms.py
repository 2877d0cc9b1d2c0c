"""The transforms against Paddle's pixels, and where Paddle fails or ignores an argument, against formulas."""

import pickle

import numpy as np
import pytest
from PIL import Image
from recorded import transforms as recorded
from recorded.transforms import CORNERS, KINDS, ONE_CHANNEL, PIXELS

from oarlock import paddle, settings
from oarlock.errors import ArgumentError, ArgumentTypeError, OarlockError
from oarlock.paddle import fluid, vision
from oarlock.paddle.vision import transforms as T

EXPECTED = {release: recorded.expected_of(release) for release in ("2.4", "2.6")}
PLANES = PIXELS.transpose(2, 0, 1).astype("float32")
each_kind = pytest.mark.parametrize("kind", KINDS)


def channels_last(img):
    return img.numpy().transpose(1, 2, 0) if isinstance(img, fluid.Variable) else np.atleast_3d(img)


@pytest.mark.parametrize("release", EXPECTED)
@pytest.mark.parametrize("name", recorded.CASES)
def test_pixels_and_draws_are_paddles(name, release):
    settings.configure(release=release)
    with fluid.dygraph.guard():
        pixels, draws = recorded.observe(*recorded.CASES[name])
    expected, expected_draws = EXPECTED[release][name]
    assert (pixels.dtype, pixels.shape, draws.tolist()) == (expected.dtype, expected.shape, expected_draws.tolist())
    np.testing.assert_allclose(pixels, expected, rtol=0, atol=0 if pixels.dtype == "uint8" else 1e-5)


@each_kind
def test_affine_turns_about_the_centre_that_it_is_given(kind, eager):
    centre = (2, 1) if kind == "cv2" else (2.5, 1.5)  # OpenCV puts the pixels' centres at the integers
    turned = channels_last(T.affine(KINDS[kind](), 180, (0, 0), 1, 0, fill=(7, 8, 9), center=centre))
    expected = np.zeros_like(turned) + np.array([7, 8, 9], turned.dtype)
    expected[:3, :5] = channels_last(KINDS[kind]())[2::-1, 4::-1]
    np.testing.assert_array_equal(turned, expected)


@each_kind
def test_perspective_fills(kind, eager):
    assert channels_last(T.perspective(KINDS[kind](), *CORNERS, fill=(7, 8, 9)))[0, 0].tolist() == [7, 8, 9]


@each_kind
@pytest.mark.parametrize(
    "transform",
    [
        T.RandomHorizontalFlip(1),
        T.RandomRotation(30, fill=3),
        T.RandomAffine(30),
        T.RandomPerspective(1),
        T.ColorJitter(0.2, 0.2, 0.2, 0.2),
        T.RandomErasing(1, value="random"),
        T.RandomCrop((7, 10), 2),
        T.Grayscale(),
    ],
    ids=lambda each: type(each).__name__,
)
def test_one_channel_stays_one(kind, transform, eager):
    img = ONE_CHANNEL[kind]()
    result = pickle.loads(pickle.dumps(transform))(img)  # as a loader's worker gets it
    assert (type(result), np.shape(result)) == (type(img), np.shape(img))


@pytest.mark.parametrize("mode", ["P", "1", "CMYK", "I;16"])
def test_padding_keeps_an_images_mode(mode):
    img = Image.fromarray(PIXELS[..., 0]).convert(mode)
    padded = T.pad(img, 1, padding_mode="edge")
    assert (padded.mode, padded.getpalette()) == (mode, img.getpalette())
    np.testing.assert_array_equal(np.asarray(padded)[1:-1, 1:-1], img)


def test_a_tensor_is_padded_as_an_array_is(eager):
    for options in [(0, "symmetric"), ((1, 2, 3), "constant")]:
        padded = T.pad(paddle.to_tensor(PLANES.astype("uint8")), (1, 2, 3, 0), *options)
        np.testing.assert_array_equal(channels_last(padded), T.pad(PIXELS, (1, 2, 3, 0), *options), strict=True)


BATCHED = [
    lambda x: T.crop(x, 1, 2, 3, 4),
    lambda x: T.resize(x, 5),
    lambda x: T.pad(x, 1),
    lambda x: T.rotate(x, 30, "bilinear", expand=True, fill=1),
    lambda x: T.perspective(x, *CORNERS),
    lambda x: T.adjust_hue(T.adjust_contrast(x, 0.7), 0.2),
    lambda x: T.erase(T.normalize(x, [1, 2, 3], [2, 2, 2]), 1, 1, 2, 2, 5.0),
]


@pytest.mark.parametrize("change", BATCHED)
def test_a_program_transforms_each_image_of_a_batch(change, as_2_4, exe):
    batch = np.stack([PLANES, PLANES[::-1] / 2]) / 255
    (found,) = exe.run(feed={"x": batch}, fetch_list=[change(fluid.data("x", [None, 3, 7, 10]))])
    with fluid.dygraph.guard():
        np.testing.assert_allclose(found, [change(paddle.to_tensor(each)).numpy() for each in batch], atol=1e-5)


def runs(transform, exe):
    out = transform(fluid.data("x", PLANES.shape))
    return [exe.run(feed={"x": PLANES + 1}, fetch_list=[out])[0] - 1 for _ in range(30)]


def test_a_program_flips_at_some_runs(as_2_4, exe):
    assert {each.tobytes() for each in runs(T.RandomVerticalFlip(), exe)} == {
        PLANES.tobytes(),
        PLANES[:, ::-1].tobytes(),
    }


@pytest.mark.parametrize("crop", [T.RandomCrop((7, 8)), T.RandomResizedCrop((7, 8), (0.8, 0.8), (8 / 7, 8 / 7))])
def test_a_program_crops_anywhere(crop, as_2_4, exe):
    paddle.seed(1)
    assert {each.tobytes() for each in runs(crop, exe)} == {PLANES[..., at : at + 8].tobytes() for at in range(3)}


def test_a_program_erases_a_new_rectangle_at_each_run(as_2_4, exe):
    masks = [(each == -1).all(0) for each in runs(T.RandomErasing(1, (6 / 70, 6 / 70), (1.5, 1.5)), exe)]
    assert {(mask.sum(), mask.any(1).sum(), mask.any(0).sum()) for mask in masks} == {(6, 3, 2)}
    assert len({mask.tobytes() for mask in masks}) > 5


def test_a_program_turns_by_a_new_angle_at_each_run(as_2_4, exe):
    assert len({each.shape for each in runs(T.RandomRotation(90, expand=True), exe)}) > 2
    np.testing.assert_array_equal(runs(T.RandomRotation((180, 180)), exe)[0], PLANES[:, ::-1, ::-1])


def test_keys_choose_the_method_for_each_item():
    class Shift(T.BaseTransform):
        def _get_params(self, inputs):
            return len(inputs)

        def _apply_image(self, img):
            return img + self.params

        def _apply_coords(self, coords):
            return coords - self.params

    assert T.Compose([Shift(["image", "coords"])])((1, 2, "label")) == (4, -1, "label")
    with pytest.raises(NotImplementedError, match="Shift cannot transform 'mask'"):
        Shift(["mask"])(1)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: T.resize("cat.jpg", 3), ArgumentTypeError, "expected a Pillow image, .* but got str"),
        (lambda: T.hflip(np.zeros(784)), ArgumentTypeError, r"an array of shape \[784\]"),
        (lambda: T.Resize((1, 2, 3)), ArgumentTypeError, "a height and a width"),
        (lambda: T.resize(PIXELS, 3, "cubic"), ArgumentError, "interpolation must be"),
        (lambda: T.Normalize()(PIXELS), ArgumentError, r"do not fit a CHW image of shape \[7, 10, 3\]"),
        (lambda: T.RandomCrop(8)(PIXELS), ArgumentError, "cannot crop 8 by 8 from an image of 7 by 10"),
        (lambda: T.Pad((1, 2, 3)), ArgumentError, "2 or 4"),
        (lambda: T.HueTransform((-1, 1)), ArgumentError, "between -0.5 and 0.5"),
        (lambda: T.RandomErasing(value="noise"), ArgumentError, "or 'random'"),
        (lambda: vision.set_image_backend("numpy"), ArgumentError, "backend must be"),
        (lambda: vision.ops.read_file("absent.jpg"), OarlockError, "absent.jpg"),
    ],
)
def test_mistakes_name_their_cause(call, error, message, eager):
    with pytest.raises(error, match=f"(?s)test_transforms.py:.*{message}"):
        call()


def test_image_load_follows_the_backend(tmp_path, eager):
    Image.fromarray(PIXELS).save(path := tmp_path / "a.png")
    with vision.image_load(path) as picture:
        np.testing.assert_array_equal(picture, PIXELS)
    np.testing.assert_array_equal(vision.image_load(path, "tensor").numpy(), PLANES)
    vision.set_image_backend("cv2")
    np.testing.assert_array_equal(vision.image_load(path), PIXELS[..., ::-1])


def test_decode_jpeg_gives_the_picture_that_was_saved(tmp_path, eager):
    colours = np.zeros((8, 16, 3), "uint8") + np.array([200, 100, 50], "uint8")
    Image.fromarray(colours).save(tmp_path / "a.jpg", quality=95)
    content = vision.ops.read_file(tmp_path / "a.jpg")
    np.testing.assert_allclose(channels_last(vision.ops.decode_jpeg(content)), colours, atol=2)
    grey = channels_last(vision.ops.decode_jpeg(content, "gray"))
    np.testing.assert_allclose(grey, colours @ [[0.299], [0.587], [0.114]], atol=2)
    with pytest.raises(OarlockError, match="not a whole JPEG file"):
        vision.ops.decode_jpeg(content[:100])
