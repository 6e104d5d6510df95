"""Videos, images and folders of images, as arrays of height x width [x colour] [x frame]."""

import io
import re
import subprocess
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from .._common.arguments import Array
from .._common.paths import decoding, naming, replacing
from .._tensors.images import IMAGES, MOST_CELLS, TIFFS, Frame, image_frames

VIDEOS = (".avi", ".mkv", ".mov", ".mp4", ".webm")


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
    depth: np.dtype[Any]
    colours: int
    names: list[str]
    rate: float

    def fit_in(self, suffix: str) -> bool:
        """Whether such a file can show these pixels. A video or a JPEG gets 16 bits as 8."""
        is_deep_colour = suffix == ".png" and self.depth == np.uint16 and self.colours > 1
        is_usual = self.depth in (np.uint8, np.uint16) and self.colours in (1, 3)
        return suffix in TIFFS or (is_usual and not is_deep_colour)

    def frame_files(self, folder: Path) -> list[Path]:
        return [
            folder / f"{name}{'.png' if self.fit_in('.png') else '.tif'}" for name in self.names
        ]


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEOS and not path.is_dir()


def _check_whole(path: Path) -> None:
    """FFmpeg's frames just stop where a file is cut short. Copying its packets shows the cut."""
    from imageio_ffmpeg import get_ffmpeg_exe

    copying = ["-nostdin", "-v", "error", "-xerror", "-i", str(path.resolve()), "-map", "0:v:0"]
    command = [get_ffmpeg_exe(), *copying, "-c", "copy", "-f", "null", "-"]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode or result.stderr.strip():
        raise EOFError(re.sub(r"\[.*?\] ", "", result.stderr).strip().partition("\n")[0])


def _video_frames(path: Path) -> Iterator[Frame]:
    imageio = _imageio()
    path.open("rb").close()  # So that a missing file is reported as one.
    with naming(path), decoding("a video"):
        _check_whole(path)
        yield from map(Frame, imageio.imiter(path.resolve(), plugin="FFMPEG"))


def _sources(path: Path, chosen: slice) -> Iterator[tuple[Path, Frame]]:
    if path.is_dir():
        return ((p, frame) for p in _images_in(path)[chosen] for frame in image_frames(p))
    every = _video_frames(path) if _is_video(path) else image_frames(path)
    return ((path, frame) for frame in islice(every, chosen.start, chosen.stop, chosen.step))


def _as_cells(frame: Frame, args: Namespace) -> Array:
    from PIL import Image

    cells = frame.cells()
    if args.grey and cells.shape[2] == 3:
        cells = cells @ np.array([[0.299], [0.587], [0.114]], np.float32)
    if args.size:
        planes = map(Image.fromarray, np.moveaxis(cells.astype(np.float32), 2, 0))
        cells = np.dstack([np.asarray(p.resize(args.size, Image.Resampling.BOX)) for p in planes])
    return cells


def _read(path: Path, args: Namespace) -> Pictures:
    frames: list[Array] = []
    names, chosen, depths = [], args.frames or slice(None), set()
    for source, frame in _sources(path, chosen):
        frames.append(_as_cells(frame, args))
        names.append(source.stem)
        depths.add(frame.pixels.dtype)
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
    rate = _imageio().immeta(path.resolve(), plugin="FFMPEG")["fps"] if _is_video(path) else 25
    if len(set(names)) < len(names):
        names = [f"{n:06}" for n in range(len(names))]
    has_frames = _is_video(path) or path.is_dir() or len(frames) > 1
    kind = np.result_type(*depths), frames[0].shape[2]
    return Pictures(np.stack(frames, 3), has_frames, *kind, names, rate / (chosen.step or 1))


def read_pictures(path: Path, args: Namespace, masked: bool = True) -> Pictures:
    found = _read(path, args)
    cells = found.cells
    if masked and args.mask:
        mask = _read(args.mask, args)
        gaps = mask.cells.max(2, keepdims=True) > (127 if np.nanmax(mask.cells) > 1 else 0.5)
        if gaps.shape[:2] != cells.shape[:2] or gaps.shape[3] not in (1, cells.shape[3]):
            raise ValueError(f"{args.mask}: a mask has the input's size, and one frame or as many")
        cells = np.where(gaps, np.float32(np.nan), cells)
    cells = cells[:, :, 0] if cells.shape[2] == 1 else cells
    return replace(found, cells=cells if found.has_frames else cells[..., 0])


def check_picture_output(path: Path, like: Pictures | None) -> None:
    """A name with no suffix is a folder."""
    if like is None:
        raise ValueError(f"{path}: only pictures are written as pictures; use .npy, .npz or .mat")
    suffix = path.suffix.lower()
    if suffix in IMAGES and suffix not in TIFFS and like.has_frames:
        raise ValueError(f"{path}: this holds one frame; name a video, a .tif or a folder")
    if suffix and not like.fit_in(suffix):
        raise ValueError(
            f"{path}: this cannot hold {like.colours} colour(s) of {like.depth}; "
            "name a .tif or an array file"
        )
    if path.is_dir() and (others := set(_images_in(path)) - set(like.frame_files(path))):
        raise ValueError(f"{path}: {min(others).name} would be mixed with the new frames")


def _encoded(frames: Array, suffix: str, rate: float) -> bytes:
    if suffix in TIFFS:
        import tifffile

        is_colour = frames.ndim == 4 and frames.shape[3] == 3
        how = {"photometric": "rgb" if is_colour else "minisblack"}
        how |= {"planarconfig": "contig"} if frames.ndim == 4 else {}
        tifffile.imwrite(packed := io.BytesIO(), frames if len(frames) > 1 else frames[0], **how)
        return packed.getvalue()
    if suffix in IMAGES:
        return bytes(_imageio().imwrite("<bytes>", frames[0], plugin="pillow", extension=suffix))
    # Players expect halved colour planes, but those need even sides.
    layout = "yuv444p" if frames.shape[1] % 2 or frames.shape[2] % 2 else "yuv420p"
    options = {"fps": rate, "macro_block_size": 1, "pixelformat": layout, "quality": 9}
    options |= {"codec": "libvpx-vp9"} if suffix == ".webm" else {}
    return bytes(
        _imageio().imwrite("<bytes>", frames, plugin="FFMPEG", extension=suffix, **options)
    )


def write_pictures(path: Path, cells: Array, like: Pictures) -> None:
    depth, suffix = like.depth, path.suffix.lower()
    if depth == np.uint16 and suffix not in ("", ".png", *TIFFS):
        cells, depth = cells / 257, np.dtype(np.uint8)
    if depth.kind in "iu":
        if np.isnan(cells).any():
            raise ValueError(f"{path}: pixels of {depth} cannot hold a gap; name an array file")
        cells = cells.round().clip(np.iinfo(depth).min, np.iinfo(depth).max)
    frames = (np.moveaxis(cells, -1, 0) if like.has_frames else cells[None]).astype(depth)
    if not suffix:
        path.mkdir(exist_ok=True)
    files = (
        {path: frames}
        if suffix
        else dict(zip(like.frame_files(path), frames[:, None], strict=True))
    )
    for name, contents in files.items():
        with replacing(name) as file:
            file.write(_encoded(contents, name.suffix.lower(), like.rate))
