import sys
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from transformers import AutoModel, BitImageProcessorPil

from wantofight.episodes.frames import resize
from wantofight.evaluation.config import PerceptualConfig
from wantofight.evaluation.judges.perceptual import Dino, Lpips
from wantofight.evaluation.scoring import PIXELS, ScorerFactory, score
from wantofight.evaluation.subjects.subject import FLOOR, REAL

CPU, DINO = torch.device("cpu"), "facebook/dinov2-small"


@pytest.fixture
def alexnet(tmp_path):
    """Random weights in torchvision's layout."""
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 64, 11, 4, 2), nn.ReLU(), nn.MaxPool2d(3, 2), nn.Conv2d(64, 192, 5, 1, 2), nn.ReLU()]
    layers.append(nn.MaxPool2d(3, 2))
    for before, after in ((192, 384), (384, 256), (256, 256)):
        layers += [nn.Conv2d(before, after, 3, 1, 1), nn.ReLU()]
    network = nn.ModuleDict({"features": nn.Sequential(*layers), "classifier": nn.Linear(2, 2)})
    torch.save(network.state_dict(), tmp_path / "alexnet.pth")
    return network


@pytest.fixture
def pairs(segments):
    segment = segments("apart")[0]
    return segment.swapped[:10, -1], segment.truth[:10, -1]


def test_lpips_equals_the_reference(alexnet, pairs, tmp_path, monkeypatch):
    # The reference needs torchvision only to fetch the trunk.
    monkeypatch.setitem(
        sys.modules, "torchvision", SimpleNamespace(models=SimpleNamespace(alexnet=lambda **_: alexnet))
    )
    import lpips

    with torch.no_grad():
        expected = lpips.LPIPS(net="alex")(
            *(torch.cat(list(map(lpips.im2tensor, frames))) for frames in pairs)
        ).flatten()
    ours = Lpips(str(tmp_path / "alexnet.pth"), CPU)
    assert expected.min() > 1e-4
    assert ours.compare(*pairs) == pytest.approx(expected.numpy(), rel=1e-4)
    assert ours.compare(*(frames[:, :16, :16] for frames in pairs)).shape == (10,)


def test_the_dino_cosine_equals_that_of_the_models_own_preprocessing(pairs, tmp_path):
    processor, model = BitImageProcessorPil.from_pretrained(DINO), AutoModel.from_pretrained(DINO)
    pairs = [frames[:2] for frames in pairs]
    images = [resize(frame, (224, 168)) for frames in pairs for frame in frames]
    with torch.no_grad():
        tokens = model(**processor(images, do_resize=False, do_center_crop=False, return_tensors="pt")).pooler_output
    expected = torch.cosine_similarity(tokens[:2], tokens[2:]).numpy()
    dino = Dino(DINO, CPU, tmp_path)
    assert expected.max() < 0.99
    assert dino.compare(*pairs) == pytest.approx(expected, abs=1e-4)
    dino._model = None
    assert dino.compare(*pairs) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("contents", [None, b"", b"<html>Not found</html>", "other weights"])
def test_a_metric_without_weights_is_unavailable_and_says_how_to_get_them(tmp_path, contents):
    path, factory = tmp_path / "alexnet.pth", ScorerFactory(CPU, tmp_path)
    if isinstance(contents, bytes):
        path.write_bytes(contents)
    elif contents:
        torch.save({"weight": torch.ones(1)}, path)
    assert len(factory.perceptual(PerceptualConfig(frames=4, lpips=str(path), dino=str(tmp_path)))) == 0
    assert "alexnet-owt-7be5be79.pth and set perceptual.lpips" in factory.unavailable["fidelity/lpips"]
    assert "set perceptual.dino" in factory.unavailable["fidelity/dino"]


def test_table_2_is_by_category_and_ranks_the_truth_over_the_floor(alexnet, protocol, figures, tmp_path):
    config = PerceptualConfig(frames=2, lpips=str(tmp_path / "alexnet.pth"), dino=None)
    scorers = [PIXELS, *ScorerFactory(CPU, tmp_path).perceptual(config)]
    scores = figures(score("", protocol.shards, {"floor": FLOOR, "real": REAL}, scorers, tmp_path))
    assert (scores["real"]["fidelity/lpips"], scores["real"]["fidelity/ssim"]) == pytest.approx((0, 1))
    assert 0 < scores["floor"]["fidelity/lpips/basic"] < scores["floor"]["fidelity/lpips/apart"]
