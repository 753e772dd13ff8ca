import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

from wantofight import WanToFightError
from wantofight.episodes.video import write_video


@pytest.fixture
def frames():
    return np.arange(0, 240, 20, dtype=np.uint8)[:, None, None, None] * np.ones((33, 47, 3), np.uint8)


def test_npy_is_lossless(tmp_path, frames):
    write_video(tmp_path / "out.npy", iter(frames), len(frames))
    assert np.array_equal(np.load(tmp_path / "out.npy"), frames)


@pytest.mark.parametrize("name", ["out.mp4", "out.GIF"])
def test_a_video_has_every_frame_at_30_a_second(tmp_path, frames, name):
    write_video(tmp_path / name, iter(frames), len(frames))
    with av.open(tmp_path / name) as container:
        decoded = list(container.decode(video=0))
    assert [frame.to_ndarray(format="rgb24").mean() for frame in decoded] == pytest.approx(frames[:, 0, 0, 0], abs=3)
    assert decoded[9].time == pytest.approx(0.3)


def test_another_kind_of_file_is_refused(tmp_path, frames):
    with pytest.raises(WanToFightError, match=r"must end in \.mp4, \.gif or \.npy"):
        write_video(tmp_path / "out.avi", frames, len(frames))


def test_a_gif_of_few_colours_is_exact_and_loops(tmp_path):
    random = np.random.default_rng(0)
    frames = random.integers(0, 256, (6, 3), np.uint8)[random.integers(0, 6, (4, 20, 30))].repeat(2, axis=0)
    write_video(tmp_path / "out.gif", frames, len(frames))
    with Image.open(tmp_path / "out.gif") as gif:
        assert gif.info["loop"] == 0
        assert np.array_equal([np.asarray(image.convert("RGB")) for image in ImageSequence.Iterator(gif)], frames)


def test_a_gif_goes_to_disk_as_its_frames_come(tmp_path):
    sizes = []

    def noise():
        for seed in range(5):
            sizes.append(sum(file.stat().st_size for file in tmp_path.iterdir()))
            yield np.random.default_rng(seed).integers(0, 4, (256, 256, 3), np.uint8) * 80

    write_video(tmp_path / "out.gif", noise(), 5)
    assert (np.diff(sizes) > 0).all()


def test_an_error_of_the_encoder_names_the_file(tmp_path):
    with pytest.raises(WanToFightError, match=r"Cannot write .*out\.mp4 as H\.264: \w"):
        write_video(tmp_path / "out.mp4", np.zeros((1, 2, 20_000, 3), np.uint8), 1)
    assert not list(tmp_path.iterdir())
