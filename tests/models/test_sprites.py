import pytest
import torch

from wantofight.models.codecs.sprites.codec import SpriteCodec
from wantofight.models.codecs.sprites.config import SpriteConfig
from wantofight.models.codecs.sprites.placing import cut, put


@pytest.fixture
def codec():
    torch.manual_seed(0)
    codec = SpriteCodec(SpriteConfig(kind="sprites", channels=120, sprite_size=(32, 32)), (64, 48))
    codec.latent_mean.normal_()
    return codec


@pytest.mark.parametrize("seed", range(20))
def test_a_sprite_goes_back_where_it_was_cut_even_over_an_edge(seed):
    generator = torch.Generator().manual_seed(seed)
    image = 1 + torch.rand(1, 3, 24, 32, generator=generator)
    place = torch.randint(-10, 45, (1, 2), generator=generator).float()
    back = put(cut(image, place[None], (16, 8)), place, (32, 24))
    x, y = place[0].long().tolist()
    inside = torch.zeros_like(image, dtype=torch.bool)
    inside[..., max(y - 5, 0) : max(y + 3, 0), max(x - 8, 0) : max(x + 8, 0)] = True
    assert torch.equal(back, image * inside)


def test_half_a_pixel_is_shared_between_two():
    sprite = torch.zeros(1, 1, 8, 8)
    sprite[0, 0, 4, 4] = 1
    assert put(sprite, torch.tensor([[10.25, 9.0]]), (32, 24))[0, 0, 8, 9:13].tolist() == [0, 0.75, 0.25, 0]


@torch.no_grad()
def test_streamed_equals_whole_and_a_latent_holds_only_its_own_frames(codec):
    frames, players = torch.randint(256, (2, 17, 48, 64, 3), dtype=torch.uint8), torch.randn(2, 2, 4, 12)
    latents = codec.encode(frames, players)
    assert latents.shape == (2, 5, 120, 1, 2)
    torch.testing.assert_close(codec.encode(frames[:, 8:], players)[:, 1:], latents[:, 3:])
    first, history = codec.stream(latents[:, 1:3], codec.begin(latents[:, :1], players))
    streamed = torch.cat([first, codec.stream(latents[:, 3:], history)[0]], dim=1)
    assert (streamed.int() - codec.decode(latents, players)[:, 1:]).abs().max() <= 1


def test_unpacking_undoes_packing(codec):
    packed = torch.randn(3, 2, 30)
    torch.testing.assert_close(codec.pack(codec.unpack(packed)), packed)
