"""Videos, images and folders of images on the command line."""

from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from helpers import densify
from PIL import Image

SCENE = np.add.outer(np.arange(18) * 4, np.arange(25) * 3)[..., None] + [20, 50, 80]


def frames_with_a_walker():
    frames = np.repeat(SCENE[None], 20, 0).astype(np.uint8)
    for n, frame in enumerate(frames):
        frame[6:11, n : n + 3] = 255
    return frames


def save_folder(name, frames):
    Path(name).mkdir()
    for n, frame in enumerate(frames):
        iio.imwrite(f"{name}/frame{n}.PNG", frame, extension=".png")


def test_a_folder_gives_a_folder_with_its_names_and_order(cli):
    frames = frames_with_a_walker()
    save_folder("in", frames)
    facts = cli.json("tubal", "rpca", "in", "--out", "still", "--sparse-out", "moving")
    assert facts["shape"] == [18, 25, 3, 20] and facts["converged"]
    assert abs(iio.imread("still/frame12.png") - SCENE).mean() < 3
    walker = iio.imread("moving/frame12.png")[..., 0] > 60
    np.testing.assert_array_equal(walker, frames[12, ..., 0] == 255)
    assert "overwrite" in cli.error("tubal", "rpca", "in", "--out", "in")
    assert "mixed" in cli.error("tubal", "rpca", "in", "--frames", ":5", "--out", "still")


@pytest.mark.parametrize("suffix", [".mp4", ".avi"])
def test_a_video_gives_a_video_at_its_own_rate(cli, suffix):
    how = {"plugin": "FFMPEG", "macro_block_size": 1, "pixelformat": "yuv444p", "quality": 10}
    iio.imwrite("in.mkv", frames_with_a_walker(), fps=10, **how)
    cli.json("tubal", "rpca", "in.mkv", "--grey", "--frames", "0:20:2", "--out", f"out{suffix}")
    found = iio.imread(f"out{suffix}", plugin="FFMPEG")
    assert found.shape == (10, 18, 25, 3)
    assert iio.immeta(f"out{suffix}", plugin="FFMPEG")["fps"] == 5
    assert abs(found[..., 0] - SCENE @ [0.299, 0.587, 0.114]).mean() < 4


def test_transparent_or_masked_pixels_are_filled(cli):
    gaps = np.random.default_rng(0).random(SCENE.shape[:2]) < 0.2
    damaged = np.where(gaps[..., None], 0, SCENE).astype(np.uint8)
    iio.imwrite("holes.png", np.dstack([damaged, np.uint8(255) * ~gaps]))
    iio.imwrite("black.png", damaged)
    iio.imwrite("mask.png", np.uint8(255) * gaps)
    cli.json("fill", "holes.png", "--out", "a.png")
    cli.json("fill", "black.png", "--mask", "mask.png", "--out", "b.png")
    assert abs(iio.imread("a.png") - SCENE).max() <= 2
    np.testing.assert_array_equal(iio.imread("a.png"), iio.imread("b.png"))
    facts = cli.json("tubal", "complete", "holes.png", "--axis", "auto", "--out", "c.npy")
    assert facts["missing"] == 3 * gaps.sum() and facts["expected_rmse"] < 5


def test_bad_pictures_are_refused_by_name(cli):
    Path("bad.mp4").write_text("no video")
    assert "bad.mp4: this is not a video" in cli.error("fill", "bad.mp4", "--out", "a.mp4")
    save_folder("in", [np.zeros((4, 4), np.uint8), np.zeros((4, 5), np.uint8)])
    assert "frame1.PNG: it is (4, 5, 1)" in cli.error("fill", "in", "--out", "out")
    np.save("a.npy", np.ones((3, 3, 3)))
    assert "only pictures" in cli.error("fill", "a.npy", "--out", "a.mp4")
    assert "--grey is for" in cli.error("fill", "a.npy", "--grey", "--out", "b.npy")


@pytest.mark.parametrize("suffix", [".avi", ".mkv", ".mp4", ".webm"])
def test_a_video_that_is_cut_short_is_refused(cli, suffix):
    noise = np.random.default_rng(0).integers(0, 256, (40, 32, 32, 3), np.uint8)
    how = {".webm": {"codec": "libvpx-vp9"}, ".mp4": {"output_params": ["-movflags", "faststart"]}}
    iio.imwrite(name := f"in{suffix}", noise, plugin="FFMPEG", quality=10, **how.get(suffix, {}))
    assert cli.json("fill", name, "--out", "a.npy")["shape"] == [32, 32, 3, 40]
    whole = Path(name).read_bytes()
    for share in (0.4, 0.6, 0.9):
        Path(name).write_bytes(whole[: int(share * len(whole))])
        assert f"{name}: this is not a video, or it is damaged" in cli.error(
            "fill", name, "--out", "a.npy"
        )


@pytest.mark.parametrize(
    ("dtype", "step"),
    [("uint8", 1), ("int16", -99), ("uint32", 2**24 + 1), ("float32", -1e-3), ("float64", 1e-9)],
)
def test_a_tiff_stack_keeps_every_page_and_its_type_of_number(cli, dtype, step):
    stack = (frames_with_a_walker()[:5, ..., 0].astype(int) * step).astype(dtype)
    tifffile.imwrite("in.tif", stack, compression="lzw")
    np.testing.assert_array_equal(densify(cli.tensor("in.tif")), np.moveaxis(stack, 0, -1))
    for out in ("out.tif", "folder"):
        cli.json("fill", "in.tif", "--out", out)
        cli.json("fill", out, "--out", "again.tif")
        np.testing.assert_array_equal(tifffile.imread("again.tif"), stack, strict=True)


def test_a_tiff_of_floats_is_filled_with_floats(cli):
    truth = (SCENE[..., 0] / 700 - 0.08).astype(np.float32)
    tifffile.imwrite("f.tif", np.where(SCENE[..., 0] == 83, np.nan, truth))
    cli.json("fill", "f.tif", "--out", "g.tif")
    np.testing.assert_allclose(tifffile.imread("g.tif"), truth, atol=1e-4, strict=True)
    assert "cannot hold 1 colour(s) of float32" in cli.error("fill", "f.tif", "--out", "g.png")


def test_pages_that_were_added_one_by_one_are_a_stack_and_all_must_be_there(cli):
    first, *others = (Image.fromarray(frame) for frame in frames_with_a_walker()[:5])
    first.save("in.tif", save_all=True, append_images=others)
    assert cli.json("info", "in.tif")["shape"] == [18, 25, 3, 5]
    whole = Path("in.tif").read_bytes()
    for size in (len(whole) * 3 // 5, len(whole) - 99):
        Path("in.tif").write_bytes(whole[:size])
        assert "in.tif: this is not an image, or it is damaged" in cli.error("info", "in.tif")


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_a_picture_is_read_as_a_viewer_shows_it(cli, suffix):
    image, exif = Image.fromarray(SCENE.astype(np.uint8)), Image.Exif()
    image.convert("CMYK").save(f"cmyk{suffix}")
    assert cli.json("fill", f"cmyk{suffix}", "--out", "a.npy")["missing"] == 0
    assert abs(np.load("a.npy") - SCENE).mean() < 2
    exif[274] = 6  # The camera was turned, so a viewer turns the picture clockwise.
    image.save(f"turned{suffix}", exif=exif)
    assert abs(densify(cli.tensor(f"turned{suffix}")) - np.rot90(SCENE, -1)).mean() < 2


def test_a_palette_s_transparent_colour_is_a_gap(cli):
    image = Image.fromarray(SCENE.astype(np.uint8)).quantize(64)
    image.save("in.png", transparency=7)
    facts = cli.json("fill", "in.png", "--out", "a.npy")
    assert facts["missing"] == 3 * (np.asarray(image) == 7).sum() > 0
