from pathlib import Path

import httpx
import numpy as np
import pytest

from wantofight.flows.live import recording_venue, recording_workspace
from wantofight.play.server import serving

CROP = [0.1, 0.1, 0.5, 0.5]


@pytest.mark.parametrize(
    ("changes", "fighters", "cause"),
    [
        ({}, [("same", CROP), (" same ", CROP)], "Both players are"),
        ({}, [("one", CROP), ("two", [0.5, 0.5, 0.51, 0.9])], "Drag a larger box"),
        ({"players": None}, [("one", CROP), ("two", None)], "has no picture"),
        ({"in_fight": [{"address": 17, "equals": 255}]}, [("one", CROP), ("two", CROP)], "not in a fight"),
        ({}, [("x" * 41, CROP), ("two", CROP)], "at most 40 characters"),
        ({}, [("x" * 2000, CROP), ("two", CROP)], "at most 1024 bytes"),
    ],
)
def test_a_start_that_cannot_be_saved_says_why_and_changes_nothing(tmp_path, boxing_file, changes, fighters, cause):
    path = Path(boxing_file(starts=None, **changes))
    before = path.read_text()
    with recording_venue(recording_workspace(tmp_path / "workspace", str(path))) as venue, serving(venue) as link:
        venue.setup.advance(np.zeros((2, 8), bool))
        body = [{"name": name, "crop": crop} for name, crop in fighters]
        answer = httpx.post(f"{link}setup/starts", json=body, trust_env=False, timeout=120)
    assert answer.is_client_error and cause in answer.text
    assert path.read_text() == before
    assert not list(tmp_path.glob("game-starts/*"))
