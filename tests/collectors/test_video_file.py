from fractions import Fraction

import av
import numpy as np
import pytest

from wantofight import WanToFightError
from wantofight.collectors.video.cropping import Crop, check_crop, find_crop, game_shapes
from wantofight.collectors.video.video_file import VideoFile

NEO_GEO, NTSC = Fraction(591856, 10000), Fraction(60000, 1001)


def numbered(number):
    """Its number in bits above, and red at the lower left."""
    picture = np.full((48, 64, 3), 60, np.uint8)
    picture[:24] = np.repeat([60 + 160 * (number >> bit & 1) for bit in range(8)], 8)[:, None]
    picture[24:, :32] = 220, 40, 40
    return picture


def number_of(picture):
    return sum(int(picture[8, 8 * bit + 4].mean() > 140) << bit for bit in range(8))


def write(path, pictures, rate=30, codec="libx264", prepare=lambda stream: None, first=0):
    with av.open(path, "w") as container:
        container.metadata["title"] = "Zoe match"
        stream = container.add_stream(codec, rate=rate, options={"crf": "12", "g": "20", "sc_threshold": "0"})
        (stream.height, stream.width), stream.pix_fmt = pictures[0].shape[:2], "yuv420p"
        prepare(stream)
        for number, picture in enumerate(pictures, start=first):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def numbers_in(video):
    return [number_of(picture) for picture in video.pictures(np.arange(len(video.times)))]


@pytest.mark.parametrize("rate", [30, NTSC, NEO_GEO], ids=float)
@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "avi", "flv", "ts"])
def test_h264_at_a_constant_rate_is_read_in_order_from_every_container(tmp_path, suffix, rate):
    video = VideoFile(write(tmp_path / f"video.{suffix}", list(map(numbered, range(50))), rate))
    video.check_even(49)
    assert video.times == pytest.approx(np.arange(50) / float(rate), abs=0.002)
    assert numbers_in(video) == list(range(50))


def test_frames_that_a_player_never_shows_are_not_counted(tmp_path):
    pictures = list(map(numbered, range(50)))
    # An edit list hides the frames before time 0, as after a cut with no new encoding.
    assert numbers_in(VideoFile(write(tmp_path / "cut.mp4", pictures, first=-7))) == list(range(7, 50))
    data = write(tmp_path / "late.ts", pictures).read_bytes()
    (tmp_path / "late.ts").write_bytes(data[188 * 15 :])
    assert numbers_in(VideoFile(tmp_path / "late.ts")) == list(range(20, 50))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_picture_is_turned_and_mirrored_as_a_player_shows_it(tmp_path, turns, mirrored):
    stored = np.rot90(numbered(5)[:, ::-1] if mirrored else numbered(5), -turns)
    path = write(
        tmp_path / "v.mp4", [stored] * 2, prepare=lambda to: to.set_display_rotation(90 * turns, hflip=mirrored)
    )
    video = VideoFile(path)
    (picture,) = video.pictures(np.array([1]))
    assert video.size == (64, 48)
    assert np.abs(picture.astype(int) - numbered(5)).mean() < 5


def test_a_slanted_picture_is_refused(tmp_path):
    with pytest.raises(WanToFightError, match="has a rotation that is not a right angle"):
        VideoFile(write(tmp_path / "v.mp4", [numbered(0)] * 2, prepare=lambda stream: stream.set_display_rotation(30)))


@pytest.mark.parametrize("name", ["v.mp4", "v.avi", "v.flv"])
def test_a_tag_need_not_be_utf8(tmp_path, name):
    data = write(tmp_path / name, list(map(numbered, range(3)))).read_bytes()
    assert b"Zoe match" in data
    (tmp_path / name).write_bytes(data.replace(b"Zoe match", b"Zo\xeb match"))
    assert numbers_in(VideoFile(tmp_path / name)) == [0, 1, 2]


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.avi", "v.flv", "v.ts"])
def test_a_damaged_file_is_read_or_named(tmp_path, name):
    data, random, refusals = (
        write(tmp_path / name, list(map(numbered, range(25)))).read_bytes(),
        np.random.default_rng(0),
        [],
    )
    damaged = [b"", data[: len(data) // 2], data.replace(b"avc1", b"none").replace(b"H264", b"none")]
    damaged += [data[:at] + random.bytes(40) + data[at + 40 :] for at in random.integers(0, len(data), 8)]
    for content in damaged:
        (tmp_path / name).write_bytes(content)
        try:
            video = VideoFile(tmp_path / name)
            list(video.pictures(np.arange(len(video.times))))
        except WanToFightError as error:
            refusals.append(str(error))
    assert refusals
    assert all(str(tmp_path / name) in refusal for refusal in refusals)


@pytest.fixture
def crop_of(tmp_path, arena):
    """The crop that is found for Arena at 128x96, after padding by (top, bottom) and (left, right)."""

    def find(rows, columns, colour=0, stretch=1, pixel_shape=1, shapes=(4 / 3,)):
        picture = arena.reset(0).frame.repeat(2, axis=0).repeat(int(2 * stretch), axis=1)
        picture = np.pad(picture, [rows, columns, (0, 0)], constant_values=colour)

        def prepare(stream):
            stream.codec_context.sample_aspect_ratio = Fraction(pixel_shape)

        video = VideoFile(write(tmp_path / "v.mp4", [picture * 0, picture], prepare=prepare))
        return str(find_crop(video, video.pictures(np.arange(2)), shapes))

    return find


def test_black_bars_are_cropped_where_they_leave_the_game_s_shape(crop_of):
    assert crop_of((0, 0), (0, 0)) == "128:96:0:0"
    assert crop_of((0, 0), (22, 22)) == "128:96:22:0"
    assert crop_of((16, 16), (0, 0)) == "128:96:0:16"
    assert crop_of((2, 2), (32, 32)) == "128:96:32:2"
    assert crop_of((6, 6), (32, 32)) == "128:96:32:6"
    assert crop_of((0, 0), (0, 0), stretch=0.5, pixel_shape=2) == "64:96:0:0"
    assert crop_of((0, 0), (10, 10), stretch=0.5, pixel_shape=2) == "64:96:10:0"


@pytest.mark.parametrize(
    ("layout", "crop"),
    [
        ({"rows": (0, 0), "columns": (22, 22), "colour": 128}, "128:96:22:0"),
        ({"rows": (0, 0), "columns": (0, 44)}, "128:96:0:0"),
        ({"rows": (12, 12), "columns": (16, 16)}, "128:96:16:12"),
        ({"rows": (0, 0), "columns": (0, 0), "stretch": 1.5}, "192:96:0:0"),
    ],
)
def test_any_other_layout_is_refused_with_the_crop_to_give(crop_of, layout, crop):
    with pytest.raises(WanToFightError, match=rf"v\.mp4 .* --crop {crop}\."):
        crop_of(**layout)


def test_a_console_s_picture_may_have_its_pixels_shape_or_a_television_s(smoke_params):
    game = smoke_params().game.model_copy(update={"name": "boxing"})
    assert game_shapes(game, (160, 210)) == [4 / 3, 160 / 210, 320 / 210]


def test_a_crop_must_be_well_formed_and_inside_the_picture(tmp_path):
    with pytest.raises(WanToFightError, match="WIDTH:HEIGHT:LEFT:TOP"):
        Crop.parse("0:48:0:0")
    with pytest.raises(WanToFightError, match=r"reaches outside .* 64x48"):
        check_crop(VideoFile(write(tmp_path / "v.mp4", [numbered(0)] * 2)), Crop.parse("64:48:1:0"))
