from io import BytesIO

import numpy as np
import pytest
import torch
from PIL import Image

from wantofight import Engine
from wantofight.episodes.video import annotate_all
from wantofight.evaluation.config import PerceptualConfig
from wantofight.evaluation.protocols.fidelity import pixel_fidelity
from wantofight.evaluation.reports.side_by_side import write_side_by_side
from wantofight.evaluation.scoring import Scorer, ScorerFactory, score
from wantofight.evaluation.subjects.engines import engine_subject
from wantofight.evaluation.subjects.subject import FLOOR, REAL, Subject
from wantofight.models.engine import play_trace

PIXELS = [Scorer("pixels", ["basic", "apart"], ["student"], pixel_fidelity)]


def test_a_stopped_evaluation_carries_on_to_the_same_scores(protocol, figures, tmp_path):
    drawn = []

    def draw(segment):
        drawn.append(segment.sequence(0))
        if len(drawn) == 3:
            raise KeyboardInterrupt
        return FLOOR.draw(segment)

    def run(cache, subject):
        return figures(score("", protocol.shards, {"student": subject}, PIXELS, tmp_path / cache))

    with pytest.raises(KeyboardInterrupt):
        run("stopped", Subject("one", draw))
    assert run("stopped", Subject("one", draw)) == run("whole", FLOOR)
    assert drawn == ["basic/0", "basic/25", "apart/0", "apart/0", "apart/25"]
    run("stopped", Subject("another", draw))
    assert len(drawn) == 9


def test_an_engines_version_follows_its_weights_sampler_and_identities(make_bundle, make_streamer, identities):
    changed = make_streamer()
    with torch.no_grad():
        changed.transformer.tokens.head.bias[0] += 1e-3
    one, again, *others = (
        engine_subject(Engine.load(folder, backend="torch")).version
        for folder in (
            make_bundle(make_streamer(), "one"),
            make_bundle(make_streamer(), "again"),
            make_bundle(changed, "weights"),
            make_bundle(make_streamer("sampler.cached_step=1"), "sampler"),
            make_bundle(make_streamer(), "identities", {name: -tokens for name, tokens in identities.items()}),
        )
    )
    assert one == again and len({one, *others}) == 4


def test_a_session_drawn_in_segments_is_one_match(bundle, segments):
    engine, parts = Engine.load(bundle, backend="torch"), [segment.only(1) for segment in segments("long")[:2]]
    subject = engine_subject(engine)
    first, second = (subject.draw(segment)[0] for segment in parts)
    keys = np.concatenate([segment.keys[0] for segment in parts])
    assert np.array_equal(np.concatenate([first, second[1:]]), list(play_trace(engine, parts[0].starts[0], keys, 1)))
    assert np.array_equal(first[-1], second[0])


def test_an_untrained_network_gives_no_score(tmp_path):
    factory = ScorerFactory(torch.device("cpu"), tmp_path)
    assert factory.perceptual(PerceptualConfig(frames=1, lpips=None, dino="random")) == []
    assert "untrained" in factory.unavailable["fidelity/dino"]


def test_a_video_s_poster_is_its_last_frame(suite, tmp_path):
    poster = np.asarray(Image.open(BytesIO(write_side_by_side(tmp_path / "film.mp4", suite, REAL, 1).poster)))
    segment = next(suite.shards[0].segments())
    first, *_, last = annotate_all(segment.truth[0], "real game", segment.keys[0])
    assert np.array_equal(poster[:, : last.shape[1]], last) and not np.array_equal(first, last)
