"""Records the pixels of `paddle.vision.transforms`. Run it from `tests` with the Pythons of 2.4.2 and of 2.6.2:

    python -m recorded.transforms

Both need OpenCV 5, which interpolates as the tests' does, and a Pillow of their time, which rounds blends down.
2.6's file holds only the results that are not 2.4's.
"""

import random
import warnings

import numpy as np
from PIL import Image

from recorded.harness import HERE, generator
from recorded.samples._operators import P

PIXELS = generator("pixels").randint(256, size=(7, 10, 3)).astype("uint8")
KINDS = {
    "pil": lambda: Image.fromarray(PIXELS),
    "cv2": PIXELS.copy,
    "tensor": lambda: P.to_tensor(PIXELS.transpose(2, 0, 1).astype("float32") / 255),
}
ONE_CHANNEL = {
    "pil": lambda: Image.fromarray(PIXELS[..., 0]),
    "cv2": lambda: PIXELS[..., :1].copy(),
    "tensor": lambda: KINDS["tensor"]()[:1],
}
CORNERS = [[0, 0], [9, 0], [9, 6], [0, 6]], [[1, 2], [8, 0], [7, 5], [0, 6]]
ALL, FLAT = "pil cv2 tensor", "pil cv2"

# The kinds of image, the name of a function or class, and its other arguments.
COLOUR_CALLS = [
    (ALL, "to_tensor", "CHW"),
    (ALL, "to_tensor", "HWC"),
    (ALL, "resize", 5),
    (ALL, "resize", (9, 4), "nearest"),
    (ALL, "resize", [9, 6], "bicubic"),
    (FLAT, "resize", 4, "lanczos"),
    (ALL, "pad", 1, 9),
    (FLAT, "pad", (1, 0), (1, 2, 3)),
    (ALL, "pad", [1, 2, 0, 3], 0, "edge"),
    (ALL, "pad", (2, 1), 0, "reflect"),
    (FLAT, "pad", 2, 0, "symmetric"),
    (ALL, "crop", 1, 2, 3, 20),
    (ALL, "center_crop", (4, 3)),
    (ALL, "hflip"),
    (ALL, "vflip"),
    (ALL, "adjust_brightness", 1.3),
    (ALL, "adjust_contrast", 0.6),
    (ALL, "adjust_saturation", 1.7),
    (ALL, "adjust_hue", -0.3),
    (ALL, "adjust_hue", 0.15),
    (ALL, "to_grayscale", 3),
    (ALL, "rotate", 25),
    (ALL, "rotate", 90, "nearest", True),
    (ALL, "rotate", -40, "bilinear", True, (3, 2), [1, 2, 3]),
    (ALL, "rotate", 70, "nearest", False, None, 7),
    (ALL, "affine", 20, (1, -1), 1.2, 10),
    (ALL, "affine", -15, [0, 2], 0.8, (5, 12), "bilinear"),
    ("cv2 tensor", "affine", 30, (0, 0), 1, [8], "nearest", 5),
    ("pil", "affine", 30, (0, 0), 1, 0, "bicubic", 0, (2, 3)),
    (ALL, "perspective", *CORNERS, "bilinear"),
    (FLAT, "normalize", [1, 2, 3], [4, 5, 6], "HWC", True),
    ("tensor", "normalize", [0.1, 0.2, 0.3], [0.4, 0.5, 0.6]),
    (ALL, "erase", 1, 2, 3, 4, 9),
    (ALL, "Transpose"),
    (ALL, "CenterCrop", 4),
    (ALL, "RandomCrop", 4, 1),
    (ALL, "RandomCrop", (8, 11), None, True, 0, "reflect"),
    (ALL, "RandomCrop", (7, 10)),
    (ALL, "RandomResizedCrop", 4),
    (ALL, "RandomResizedCrop", (3, 4), (0.9, 1), (3, 4)),
    (ALL, "RandomResizedCrop", (8, 3), (0.9, 1), (0.2, 0.3)),
    (ALL, "RandomHorizontalFlip"),
    (ALL, "RandomVerticalFlip", 0.8),
    (ALL, "ColorJitter", 0.4, 0.3, (0.5, 1.5), 0.2),
    (ALL, "ColorJitter", 1.5, None),
    (ALL, "RandomRotation", 40),
    (ALL, "RandomAffine", 20, (0.2, 0.3), (0.8, 1.2), (1, 5, -5, 5), "bilinear"),
    (ALL, "RandomAffine", (5, 9), None, None, 4),
    ("cv2 tensor", "RandomPerspective", 0.9, 0.6, "bilinear"),
    # No pixel's centre lies on this outline, where Pillow's choice would depend on the processor's rounding.
    ("pil", "RandomPerspective", 0.63, 0.7, "bilinear"),
    (ALL, "RandomErasing", 0.9, (0.1, 0.6), (0.3, 3.3), (1, 2, 3)),
    (ALL, "RandomErasing", 1, (0.99, 1), (3, 3.3)),
    (FLAT, "RandomErasing", 1, (0.1, 0.3), (0.5, 2), "random"),
]
GREY_CALLS = [
    (ALL, "to_tensor"),
    (ALL, "Transpose"),
    (ALL, "Resize", 4),
    (ALL, "Pad", 1),
    (ALL, "vflip"),
    (ALL, "adjust_contrast", 1.4),
    ("pil tensor", "adjust_hue", 0.2),
    ("cv2", "Normalize", 0.5, 2.0, "HWC"),
    ("tensor", "Normalize", 0.5, 2.0),
    ("cv2 tensor", "rotate", 30),
]
CASES = {
    f"{kind} {shade} {name}{tuple(arguments)}": (images[kind], name, arguments)
    for shade, images, calls in [("colour", KINDS, COLOUR_CALLS), ("grey", ONE_CHANNEL, GREY_CALLS)]
    for kinds, name, *arguments in calls
    for kind in kinds.split()
}

CASES["normalized tensor adjust_hue"] = (lambda: KINDS["tensor"]() * 3 - 1, "adjust_hue", [0.2])


def observe(make, name, arguments):
    """The result of a function, or three of a class, and then the next draws of both generators."""
    T = P.vision.transforms
    random.seed(5)
    np.random.seed(5)
    if name[0].isupper():
        results = map(getattr(T, name)(*arguments), (make() for _ in range(3)))
    else:
        results = [getattr(T.functional, name)(make(), *arguments)]
    pixels = np.stack([each.numpy() if hasattr(each, "numpy") else np.asarray(each) for each in results])
    return pixels[None] if pixels.ndim == 3 else pixels, np.array([random.random(), np.random.random()])


def expected_file(release):
    return HERE / "expected" / f"transforms_{release}.npz"


def expected_of(release):
    """{case: (pixels, draws)}"""
    with np.load(expected_file(release)) as file:
        ends = np.cumsum([np.prod(shape) for shape in file["shapes"]])
        rows = zip(file["names"], np.split(file["pixels"], ends[:-1]), file["shapes"], file["dtypes"], file["draws"])
        found = {name: (x.reshape(shape).astype(dtype), draws) for name, x, shape, dtype, draws in rows}
    return found if release == "2.4" else {**expected_of("2.4"), **found}


def record():
    assert not P.vision.__name__.startswith("oarlock"), "expected values must come from a real release"
    warnings.simplefilter("ignore")
    P.disable_static()
    release = P.version.full_version[:3]
    older, seen = {} if release == "2.4" else expected_of("2.4"), {}
    for name, case in CASES.items():
        pixels, draws = observe(*case)
        if name not in older or not all(map(np.array_equal, (pixels, draws), older[name])):
            seen[name] = pixels, draws
    images, draws = zip(*seen.values())
    np.savez_compressed(
        expected_file(release),
        names=list(seen),
        pixels=np.concatenate([each.ravel().astype("float32") for each in images]),
        shapes=[each.shape for each in images],
        dtypes=[each.dtype.name for each in images],
        draws=draws,
    )


if __name__ == "__main__":
    record()
