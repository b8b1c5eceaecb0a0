"""Image files, decoded into one array."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from unfading.rtl.errors import UnfadingError

from ...settings.reading import Reading
from ..raw_data import RawData, check_size
from ..wording import shortened, without_controls
from .archives import File

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFile import ImageFile

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"),
    *(".avif", ".heic", ".heif"),  # Pillow may lack these, but they must not vanish unnoticed.
)

#: From 8 bits to 16: 255 becomes 65,535.
_WIDER = 257
_DEEP_COLOUR = re.compile(r"RGB[AX]?;16[BLN]$")


def decode_images(origin: Path, files: Sequence[File], reading: Reading) -> RawData:
    """The images have one channel if all are grey, and otherwise three."""
    check_size(origin, sum(file.size for file in files))
    first = _decode(files[0], reading)
    check_size(f"The images in {origin}", len(files) * first[..., 0].nbytes * 3)
    images = [first]
    for file in files[1:]:
        images.append(pixels := _decode(file, reading))
        if pixels.shape[:2] != first.shape[:2]:
            raise UnfadingError(
                f"In {origin}, {without_controls(file.name)} is {len(pixels)} high and "
                f"{pixels.shape[1]} wide, but {without_controls(files[0].name)} is {len(first)} by "
                f"{first.shape[1]}. Resize them all, as with --set image_size=32,32."
            )
    images = _of_one_depth(origin, files, images, reading.image_bits)
    shape = (len(images), *first.shape[:2], max(image.shape[2] for image in images))
    x = np.empty(shape, np.result_type(*{image.dtype for image in images}))
    for index in reversed(range(len(x))):
        x[index] = images.pop()
    decided = {"image_bits": 8} if x.dtype == np.uint8 else {}
    return RawData(str(origin), x, files=np.array([file.name for file in files]), decided=decided)


def _of_one_depth(
    origin: Path, files: Sequence[File], images: list[np.ndarray], bits: int | None
) -> list[np.ndarray]:
    are_bytes = [image.dtype == np.uint8 for image in images]
    if bits == 16:
        return [x.astype(np.uint16) * _WIDER if x.dtype == np.uint8 else x for x in images]
    if all(are_bytes) or not any(are_bytes):
        return images
    deep = [image for image in images if image.dtype != np.uint8]
    # Pictures that use much of their range lose little in 8 bits. Measurements may lose all.
    if all(x.dtype == np.uint16 for x in deep) and max(map(np.ptp, deep)) >= 1 << 14:
        return [x if x.dtype == np.uint8 else (x >> 8).astype(np.uint8) for x in images]
    plain, other = (without_controls(files[are_bytes.index(kind)].name) for kind in (True, False))
    raise UnfadingError(
        f"In {origin}, {plain} has 8 bits a channel but {other} has more. Remove one kind, or "
        "bring all to one depth with --set image_bits=8 or image_bits=16."
    )


def _decode(file: File, reading: Reading) -> np.ndarray:
    """The picture, upright and resized, with one channel if it is grey."""
    from PIL import Image

    content = file.read()
    size = (reading.image_size[1], reading.image_size[0]) if reading.image_size else None
    try:
        image = Image.open(io.BytesIO(content))
        if reading.image_bits != 8 and (deep := _deep_pixels(image, content)) is not None:
            pixels = _resized(deep, size) if size else deep
        else:
            shown = _as_shown(_upright(image))
            pixels = np.atleast_3d(np.asarray(shown.resize(size) if size else shown))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        unknown = isinstance(error, Image.UnidentifiedImageError)
        cause = "it is not an image that Pillow can open" if unknown else shortened(error, 120)
        raise UnfadingError(
            f"Cannot read {without_controls(file.name)} in {file.root}: {cause}. "
            "Replace or remove it."
        ) from error
    # The first row settles it for most pictures in colour.
    is_grey = pixels.shape[2] > 1 and all((x == x[..., :1]).all() for x in (pixels[0], pixels))
    return pixels[..., :1].copy() if is_grey else pixels


def _upright(image: Image) -> Image:
    from PIL import ImageOps

    ImageOps.exif_transpose(image, in_place=True)
    return image


def _as_shown(image: Image) -> Image:
    """As a viewer shows it: on white, with 8 bits a channel."""
    import PIL.Image

    if image.mode == "F":
        raise ValueError("its pixels are floats, which image_bits=8 cannot hold")
    if image.mode.startswith("I"):  # `convert` would clip these 16 bits instead of scaling.
        image = PIL.Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        white = PIL.Image.new("RGBA", image.size, "white")
        image = PIL.Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode in ("RGB", "L") else image.convert("RGB")


def _deep_pixels(image: ImageFile, content: bytes) -> np.ndarray | None:
    """The values of an image that has more than 8 bits a channel."""
    import PIL.Image

    if image.mode == "F" or image.mode.startswith("I"):
        pixels = np.atleast_3d(np.asarray(_upright(image)))
        if not np.isfinite(pixels).all():
            raise ValueError("some of its pixels are not numbers")
        fits = image.mode != "F" and pixels.min() >= 0 and pixels.max() < 1 << 16
        return pixels.astype(np.uint16 if fits else np.float32)
    if not image.tile or not _DEEP_COLOUR.match(_raw_mode(image.tile[0].args)):
        return None
    # Of 16-bit colour Pillow keeps the high bytes. Told the other byte order, it keeps the low.
    low = PIL.Image.open(io.BytesIO(content))
    low.tile = [tile._replace(args=_other_order(tile.args)) for tile in low.tile]
    high_bytes, low_bytes = (np.asarray(_upright(x), np.uint16)[..., :3] for x in (image, low))
    return high_bytes << 8 | low_bytes


def _raw_mode(arguments: Any) -> str:
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)


def _other_order(arguments: Any) -> Any:
    mode = _raw_mode(arguments)
    mode = mode[:-1] + ("L" if mode.endswith("B") else "B")
    return (mode, *arguments[1:]) if isinstance(arguments, tuple) else mode


def _resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    import PIL.Image

    planes = np.moveaxis(pixels.astype(np.float32), 2, 0)
    resized = np.dstack([np.asarray(PIL.Image.fromarray(plane).resize(size)) for plane in planes])
    if pixels.dtype == np.uint16:
        return np.rint(resized).clip(0, 0xFFFF).astype(np.uint16)
    return resized
