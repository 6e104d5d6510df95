"""An image file's frames, as a viewer shows them, in the file's own type of number."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .._common.arguments import Array
from .._common.paths import decoding, naming

TIFFS = (".tif", ".tiff")
IMAGES = (".bmp", ".jpeg", ".jpg", ".png", *TIFFS)
MOST_CELLS = 10**8
ORIENTATION_TAG, NO_DATA_TAG = 274, 42113


@dataclass(frozen=True)
class Frame:
    pixels: Array
    """Height x width x colour."""
    gaps: Array | None = None

    def cells(self) -> Array:
        """Floats that hold each pixel exactly, with NaN at the gaps."""
        cells = self.pixels.astype(np.result_type(self.pixels, np.float32))
        return cells if self.gaps is None else np.where(self.gaps, cells.dtype.type(np.nan), cells)


def _shown(image: Any) -> Frame:
    """A transparent pixel is a gap."""
    from PIL import ImageOps

    image = ImageOps.exif_transpose(image)
    if image.mode[0] in "IF":  # Pillow would cut these to 8 bits in converting them.
        pixels = np.atleast_3d(np.asarray(image))
        key = image.info.get("transparency")
        return Frame(pixels, None if key is None else pixels == key)
    is_grey = image.mode in ("1", "L", "LA", "La")
    pixels = np.asarray(image.convert("LA" if is_grey else "RGBA"))
    return Frame(pixels[..., :-1], pixels[..., -1:] == 0)


def _pillow_frames(file: BinaryIO) -> Iterator[Frame]:
    from PIL import Image, ImageSequence

    file.seek(0)
    with _reading():
        image = Image.open(file)
    if image.mode[0] not in "IF" and ";16" in str(image.tile):
        raise ValueError("its 16 bits a colour would be cut to 8; save it as a plain TIFF")
    with _reading():
        # A camera's JPEG may carry a preview, which is no frame.
        for frame in [image] if image.format == "MPO" else ImageSequence.Iterator(image):
            yield _shown(frame)


def _reading() -> Any:
    return decoding("an image", extra="video")


def _series_frames(series: Any) -> Iterator[Frame]:
    import tifffile

    axes, page = series.axes, series.keyframe
    if len(axes.strip("YXS")) > 1:
        raise ValueError(f"its axes are {axes}, but only one stack is read; save it as .npy")
    if series.size > MOST_CELLS:
        raise ValueError(f"it has {series.size:,} cells, and the limit is {MOST_CELLS:,}")
    with _reading():
        stack = series.asarray()
    stack = np.moveaxis(stack, axes.index("S"), -1) if "S" in axes else stack[..., None]
    stack = stack * np.uint8(255) if stack.dtype == bool else stack
    alphas = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)
    for pixels in stack.reshape(-1, *stack.shape[-3:]):
        if page.extrasamples and page.extrasamples[-1] in alphas:
            yield Frame(pixels[..., :-1], pixels[..., -1:] == 0)
        else:
            yield Frame(pixels, pixels == page.nodata if NO_DATA_TAG in page.tags else None)


def _tiff_frames(file: BinaryIO) -> Iterator[Frame]:
    """tifffile keeps any type of number, and Pillow turns and converts colours as viewers do."""
    with _reading():
        import tifffile

        tiff = tifffile.TiffFile(file)
        first, every = tiff.pages.first, [s for s in tiff.series if not s.keyframe.is_reduced]
        file.seek(tiff.pages.next_page_offset)
        if any(file.read(tiff.tiff.offsetsize) or b"?"):
            raise EOFError("it ends before its last page")
    plain = (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
    if first.photometric in plain and first.tags.valueof(ORIENTATION_TAG, 1) == 1:
        for series in every:
            yield from _series_frames(series)
    else:
        yield from _pillow_frames(file)


def image_frames(path: Path) -> Iterator[Frame]:
    with path.open("rb") as file, naming(path):
        yield from (_tiff_frames if path.suffix.lower() in TIFFS else _pillow_frames)(file)


def read_image(path: Path) -> Array:
    """Height x width, then colour if it has several, and then frame if it has several."""
    frames = [frame.cells() for frame in image_frames(path)]
    if len({frame.shape for frame in frames}) != 1:
        raise ValueError(f"{path}: its pages differ in size")
    cells = np.stack(frames, 3)
    return cells.reshape(*cells.shape[:2], *(size for size in cells.shape[2:] if size > 1))
