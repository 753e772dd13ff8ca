"""Displays beside a grid of latents: found in footage, kept out of the cells, and chosen by the transformer."""

import pytest
import torch

from wantofight.models.codecs.overlay import Overlay, pictures_in, with_pictures
from wantofight.models.layout import block_causal
from wantofight.models.tokens import Prediction
from wantofight.training.clips import Clips
from wantofight.training.codecs.footage import Take
from wantofight.training.codecs.overlay import find_overlay
from wantofight.training.denoising import denoise
from wantofight.training.distillation import Distillation
from wantofight.training.latent_clips import LatentClips
from wantofight.training.latents import encode_episodes
from wantofight.training.rng import BatchRng

SIZE, GROUND, BAR, FIGHTER = (64, 48), 40, 220, 130
BARS = (slice(2, 4), slice(2, 14)), (slice(2, 4), slice(40, 52))


def footage(seed, moments=120, highest=0):
    """Two bars shrink at their own times, and a fighter wanders everywhere, now and then in front of one."""
    random = torch.Generator().manual_seed(seed)
    frames = torch.full((moments, 48, 64, 3), GROUND, dtype=torch.uint8)
    lengths = (12 - 3 * (torch.rand(moments, 2, generator=random) < 0.04).cumsum(dim=0)).clamp(min=0)
    for frame, both in zip(frames, lengths, strict=True):
        for (rows, columns), length in zip(BARS, both, strict=True):
            frame[rows, columns.start : columns.start + length] = BAR
        y, x = (int(torch.randint(*span, (), generator=random)) for span in ((highest, 42), (0, 60)))
        frame[y : y + 6, x : x + 4] = FIGHTER
    return frames


@pytest.fixture(scope="module")
def overlay():
    clips = [footage(seed) for seed in range(12)]
    nothing = torch.empty(0)
    find_overlay(
        [Take(clip[:-1], clip[1:], nothing, nothing, (), "train") for clip in clips], found := Overlay(4, SIZE)
    )
    return found


@pytest.fixture
def streamer(make_streamer, overlay):
    made = make_streamer("codec_model.displays=4")
    made.codec.displays.load_state_dict(overlay.state_dict())
    made.transformer.tokens.adopt(made.codec.state_dict())
    return made


def test_each_bar_is_one_display_and_a_fighter_is_none(overlay):
    owners = torch.full((48 * 64,), -1).index_put([overlay.pixels], overlay.owners).view(48, 64)
    assert sorted(owners[bar].unique().tolist() for bar in BARS) == [[0], [1]]
    assert len(overlay.pixels) == 2 * 2 * 12


def test_the_cells_know_nothing_of_the_bars_and_decoding_gives_them_back_exactly(streamer):
    frames = footage(99, 81, highest=4)
    full = frames.clone()
    full[:, :4] = frames[0, :4]
    assert not torch.equal(full, frames)
    codec = streamer.codec
    latents, others = codec.encode(torch.stack([frames, full]))
    assert torch.equal(latents[:, :8], others[:, :8]) and not torch.equal(latents, others)
    usual = torch.full((48 * 64,), -1).index_put([codec.displays.pixels], codec.displays.palettes[:, 0, 0].long())
    unusual = (usual.view(48, 64) >= 0) & (frames[..., 0] != usual.view(48, 64))
    assert unusual.any() and torch.equal(codec.decode(latents[None])[0][unusual], frames[unusual])
    streamed = codec.stream(latents[None, 1:], codec.begin(latents[None, :1]))[0]
    assert torch.equal(streamed[0][unusual[1:]], frames[1:][unusual[1:]])


@pytest.mark.parametrize(("cells", "displays"), [((6, 8), 1), ((6, 8), 12), ((6, 8), 13), ((1, 2), 5)])
def test_pictures_come_back_out_of_a_latent_of_any_size(cells, displays):
    codes, pictures = torch.randn(2, 3, 8, *cells), torch.randint(128, (2, 3, 4, displays))
    latents = with_pictures(codes, pictures)
    assert torch.equal(latents[:, :, :8], codes) and torch.equal(pictures_in(latents, 8, displays).long(), pictures)


def clips_of(streamer, random_keys):
    latents = streamer.codec.encode(footage(5)[None, 30:47]).detach()
    return Clips(latents, torch.from_numpy(random_keys(1, 16)), torch.randn(1, 2, 4, 12))


def test_the_transformer_reads_pictures_only_from_the_chunk_before(streamer, random_keys):
    clips, layout = clips_of(streamer, random_keys), block_causal(2)

    def odds(clean, noisy):
        return denoise(streamer.transformer, clips._replace(latents=clean), layout, noisy, torch.ones(1, 5)).odds[0]

    def with_others(times):
        latents = clips.latents.clone()
        latents[:, times, 8:] = (latents[:, times, 8:] + 1) % 3
        return latents

    plain = odds(clips.latents, clips.latents)
    assert torch.equal(odds(with_others(slice(3, 5)), with_others(slice(None))), plain)
    changed = odds(with_others(slice(1, 3)), clips.latents)
    assert torch.equal(changed[:, :3], plain[:, :3]) and not torch.allclose(changed[:, 3:], plain[:, 3:])


def test_the_student_learns_the_teacher_s_pictures_even_where_the_critic_agrees(streamer, random_keys, smoke_params):
    clips, config = clips_of(streamer, random_keys), smoke_params("distill.frames=17", "distill.batch=1").distill
    distillation = Distillation(streamer.transformer, None, config, streamer.sampler, 0)
    assert distillation.student_loss(clips, distillation.rng(0)).item() == pytest.approx(0, abs=1e-6)
    with torch.no_grad():
        distillation.teacher.tokens.displays.outputs.bias[0] += 3
    distillation.student_loss(clips, distillation.rng(0)).backward()
    assert distillation.student.tokens.displays.outputs.bias.grad[0] < 0


@pytest.mark.parametrize(("motion", "times"), [(0, 1), (0.5, 36.5), (1, 284)])
def test_an_error_counts_for_more_where_the_picture_moved(make_streamer, motion, times):
    tokens, previous = make_streamer().transformer.tokens, torch.zeros(1, 1, 2, 8, 6, 8)
    (target := torch.zeros(1, 1, 8, 6, 8))[..., 0, 0] = 1

    def error(x):
        (drawn := target.clone())[..., 0, x] += 1
        return tokens.error(Prediction(drawn), target, torch.ones(1, 1), previous, motion)

    assert error(0) / error(1) == pytest.approx(times, rel=0.01)


def test_clips_are_drawn_from_where_a_display_changes(tmp_path, streamer, record, identities):
    episode = record(tmp_path / "episode", rows=600)
    frames = torch.from_numpy(episode.frames(0, episode.header.frames, SIZE))
    nothing = torch.empty(0)
    takes = [Take(frames[first:-8:8], frames[first + 8 :: 8], nothing, nothing, (), "train") for first in range(2)]
    find_overlay(takes, streamer.codec.displays)
    index = encode_episodes([episode], streamer.codec, tmp_path, "encoded")

    def share_with_a_change(changes):
        rng = BatchRng(0, "", 0, range(60), torch.device("cpu"))
        latents = LatentClips(index, tmp_path, identities, changes=changes).sample(rng, 2).latents
        return streamer.codec.pictures(latents).diff(dim=1).flatten(1).any(dim=1).float().mean()

    assert share_with_a_change(0) < 0.6 and share_with_a_change(1) == 1
