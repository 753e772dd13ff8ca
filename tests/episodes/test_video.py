import av
import numpy as np
import pytest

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
