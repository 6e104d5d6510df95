"""Videos, images and folders of images, as arrays of height x width [x colour] [x frame]."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from .._common.arguments import Array
from .._common.paths import decoding, naming, replacing

VIDEOS = (".avi", ".mkv", ".mov", ".mp4", ".webm")
IMAGES = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff")
MOST_CELLS = 10**8


def _frame_range(text: str) -> slice:
    found = re.fullmatch(r"(\d{0,9}):(\d{0,9})(?::([1-9]\d{0,8}))?", text)
    if not found:
        raise ArgumentTypeError(f"{text!r} is not like 0:400 or 0:400:4")
    return slice(*(int(part) if part else None for part in found.groups()))


def _size(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([1-9]\d{0,3})x([1-9]\d{0,3})", text.lower())
    if not found:
        raise ArgumentTypeError(f"{text!r} is not a width and a height, like 320x240")
    return int(found[1]), int(found[2])


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("videos and images").add_argument
    add("--frames", type=_frame_range, metavar="A:B:STEP", help="those to read (default: all)")
    add("--size", type=_size, metavar="WxH", help="shrink each frame to this")
    add("--grey", action="store_true", help="leave colour out")
    add("--mask", type=Path, metavar="FILE", help="pictures that are white at the gaps")


def holds_pictures(path: Path) -> bool:
    return bool(_images_in(path)) if path.is_dir() else path.suffix.lower() in VIDEOS + IMAGES


def _images_in(folder: Path) -> list[Path]:
    def by_number(path: Path) -> list[Any]:
        return [int(p) if p.isdecimal() else p.lower() for p in re.split(r"(\d+)", path.name)]

    found = (p for p in folder.iterdir() if p.suffix.lower() in IMAGES and p.name[0] != ".")
    return sorted(found, key=by_number)


def _imageio() -> Any:
    try:
        import imageio.v3
        import imageio_ffmpeg  # noqa: F401
    except ImportError:
        raise ValueError("videos and images need imageio: pip install 'modeweave[video]'") from None
    return imageio.v3


@dataclass(frozen=True)
class Pictures:
    """A file's cells, and what is needed to write others of their kind."""

    cells: Array
    has_frames: bool
    depth: type
    names: list[str]
    rate: float


def _sources(path: Path, frames: slice) -> Iterator[tuple[Path, Array]]:
    imageio = _imageio()
    if path.suffix.lower() in VIDEOS and not path.is_dir():
        path.open("rb").close()  # So that a missing file is reported as one.
        with naming(path), decoding("a video"):
            every = imageio.imiter(path.resolve(), plugin="FFMPEG")
            yield from ((path, a) for a in islice(every, frames.start, frames.stop, frames.step))
        return
    for image in _images_in(path)[frames] if path.is_dir() else [path]:
        with image.open("rb") as file, naming(image), decoding("an image"):
            pixels = imageio.imread(file, plugin="pillow", index=0)
        yield image, pixels


def _as_cells(pixels: Array, args: Namespace) -> Array:
    """With a last axis of one or three colours. A transparent pixel is a gap."""
    from PIL import Image

    cells = np.atleast_3d(pixels * np.uint8(255) if pixels.dtype == bool else pixels)
    cells = cells.astype(np.float32)
    if cells.shape[2] in (2, 4):
        cells = np.where(cells[..., -1:] == 0, np.float32(np.nan), cells[..., :-1])
    if args.grey and cells.shape[2] == 3:
        cells = cells @ np.array([[0.299], [0.587], [0.114]], np.float32)
    if args.size:
        planes = map(Image.fromarray, np.moveaxis(cells, 2, 0))
        cells = np.dstack([np.asarray(p.resize(args.size, Image.Resampling.BOX)) for p in planes])
    return cells


def _read(path: Path, args: Namespace) -> Pictures:
    frames: list[Array] = []
    names, chosen, depth = [], args.frames or slice(None), np.dtype(np.uint8)
    for source, pixels in _sources(path, chosen):
        frames.append(_as_cells(pixels, args))
        names.append(source.stem)
        depth = pixels.dtype if pixels.itemsize > 1 else depth
        if frames[-1].shape != frames[0].shape:
            raise ValueError(
                f"{source}: it is {frames[-1].shape}, but the first frame is {frames[0].shape}"
            )
        if len(frames) * frames[0].size > MOST_CELLS:
            raise ValueError(
                f"{path}: it has over {MOST_CELLS:,} cells; take fewer with --frames, --size "
                "or --grey"
            )
    if not frames:
        raise ValueError(f"{path}: there is no frame to read")
    is_video = path.suffix.lower() in VIDEOS and not path.is_dir()
    rate = _imageio().immeta(path.resolve(), plugin="FFMPEG")["fps"] if is_video else 25
    if len(set(names)) < len(names):
        names = [f"{n:06}" for n in range(len(names))]
    has_frames = is_video or path.is_dir()
    return Pictures(np.stack(frames, 3), has_frames, depth.type, names, rate / (chosen.step or 1))


def read_pictures(path: Path, args: Namespace, masked: bool = True) -> Pictures:
    found = _read(path, args)
    cells = found.cells
    if masked and args.mask:
        gaps = _read(args.mask, args).cells.max(2, keepdims=True) > 127
        if gaps.shape[:2] != cells.shape[:2] or gaps.shape[3] not in (1, cells.shape[3]):
            raise ValueError(f"{args.mask}: a mask has the input's size, and one frame or as many")
        cells = np.where(gaps, np.float32(np.nan), cells)
    cells = cells[:, :, 0] if cells.shape[2] == 1 else cells
    return replace(found, cells=cells if found.has_frames else cells[..., 0])


def check_picture_output(path: Path, like: Pictures | None) -> None:
    """A name with no suffix is a folder."""
    if like is None:
        raise ValueError(f"{path}: only pictures are written as pictures; use .npy, .npz or .mat")
    if path.suffix.lower() in IMAGES and like.has_frames:
        raise ValueError(f"{path}: this holds one frame; name a video or a folder")
    if path.is_dir():
        written = {f"{name}.png" for name in like.names}
        if others := [image for image in _images_in(path) if image.name not in written]:
            raise ValueError(f"{path}: {others[0].name} would be mixed with the new frames")


def write_pictures(path: Path, cells: Array, like: Pictures) -> None:
    imageio, suffix = _imageio(), path.suffix.lower()
    is_deep = like.depth is not np.uint8 and suffix not in (*VIDEOS, ".bmp", ".jpeg", ".jpg")
    depth = np.uint16 if is_deep else np.uint8
    cells = cells / 257 if like.depth is np.uint16 and not is_deep else cells
    pixels = cells.round().clip(0, np.iinfo(depth).max).astype(depth)
    frames = np.moveaxis(pixels, -1, 0) if like.has_frames else pixels[None]
    if suffix in VIDEOS:
        # Players expect halved colour planes, but those need even sides.
        layout = "yuv444p" if frames.shape[1] % 2 or frames.shape[2] % 2 else "yuv420p"
        options = {"fps": like.rate, "macro_block_size": 1, "pixelformat": layout, "quality": 9}
        options |= {"codec": "libvpx-vp9"} if suffix == ".webm" else {}
        files = {path: (frames, {"plugin": "FFMPEG", "extension": suffix, **options})}
    elif suffix in IMAGES:
        files = {path: (frames[0], {"plugin": "pillow", "extension": suffix})}
    else:
        path.mkdir(exist_ok=True)
        files = {
            path / f"{name}.png": (frame, {"plugin": "pillow", "extension": ".png"})
            for name, frame in zip(like.names, frames, strict=True)
        }
    for name, (contents, how) in files.items():
        with replacing(name) as file:
            file.write(imageio.imwrite("<bytes>", contents, **how))
