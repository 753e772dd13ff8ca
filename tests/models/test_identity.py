import pytest
import torch

from wantofight import WanToFightError
from wantofight.models.config import IdentityConfig
from wantofight.models.identity import identity_tokens, load_encoder


def test_dinov2_tells_every_identity_apart(arena):
    tokens = identity_tokens(arena.portraits, IdentityConfig(encoder="facebook/dinov2-small", grid=2))
    assert tokens["moss"].shape == (4, 384)
    directions = torch.nn.functional.normalize(torch.stack(list(tokens.values())).mean(dim=1), dim=1)
    assert (directions @ directions.T).fill_diagonal_(0).max() < 0.95


def test_an_encoder_in_a_folder_equals_the_one_saved(tmp_path, arena):
    load_encoder("random").save_pretrained(tmp_path)
    one, other = (
        identity_tokens(arena.portraits, IdentityConfig(encoder=name, grid=2)) for name in ("random", str(tmp_path))
    )
    torch.testing.assert_close(one, other)


def test_an_encoder_that_cannot_be_downloaded_gets_one_line(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(WanToFightError, match=r"'nobody/nothing' could not be downloaded.*identity\.encoder") as raised:
        load_encoder("nobody/nothing")
    assert "\n" not in str(raised.value)
