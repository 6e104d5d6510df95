"""Videos, images and folders of images on the command line."""

from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest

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
