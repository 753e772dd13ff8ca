from dataclasses import replace

import numpy as np
import pytest
import torch

from wantofight import Engine
from wantofight.evaluation.examining import Examiner, examine
from wantofight.evaluation.protocols.fidelity import pixel_fidelity
from wantofight.evaluation.subjects import FLOOR, Subject, engine_subject
from wantofight.models.engine import play_trace

PIXELS = [Examiner("pixels", ["basic", "apart"], ["student"], pixel_fidelity)]


def test_a_stopped_evaluation_carries_on_to_the_same_scores(protocol, figures, tmp_path):
    drawn = []

    def draw(reel):
        drawn.append(reel.sequence(0))
        if len(drawn) == 3:
            raise KeyboardInterrupt
        return FLOOR.draw(reel)

    def run(cache, subject):
        return figures(examine("", protocol.batches, {"student": subject}, PIXELS, tmp_path / cache))

    with pytest.raises(KeyboardInterrupt):
        run("stopped", Subject("one", draw))
    assert run("stopped", Subject("one", draw)) == run("whole", FLOOR)
    assert drawn == ["basic/0", "basic/25", "apart/0", "apart/0", "apart/25"]
    run("stopped", Subject("another", draw))
    assert len(drawn) == 9


def test_an_engines_version_follows_its_weights_sampler_and_identities(bundle):
    one, again, other = (Engine.load(bundle).bundle for _ in range(3))
    with torch.no_grad():
        other.streamer.transformer.head.bias[0] += 1e-3
    sampler = replace(one, streamer=replace(one.streamer, sampler=one.streamer.sampler.many_steps(3)))
    identities = replace(one, identities={name: -own for name, own in one.identities.items()})
    assert engine_subject(one).version == engine_subject(again).version
    assert len({engine_subject(own).version for own in (one, other, sampler, identities)}) == 4


def test_a_session_drawn_in_stretches_is_one_match(bundle, stretches):
    engine, reels = Engine.load(bundle), [reel.only(1) for reel in stretches("long")[:2]]
    subject = engine_subject(engine.bundle)
    first, second = (subject.draw(reel)[0] for reel in reels)
    keys = np.concatenate([reel.keys[0] for reel in reels])
    assert np.array_equal(np.concatenate([first, second[1:]]), list(play_trace(engine, reels[0].starts[0], keys, 1)))
    assert np.array_equal(first[-1], second[0])
