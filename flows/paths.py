"""Where things lie in a workspace. dvc.yaml names the same paths."""

from pathlib import Path

DEFAULT_WORKSPACE = Path("workspace")
PARAMS = Path("params.yaml")
GRAPH = Path("dvc.yaml")
LOCK = Path("dvc.lock")
GAMES = Path("games")
WORK = Path("work")
ENGINE = Path("engine")
REPORT = Path("report")
SCORES = REPORT / "scores.json"
VIDEO = REPORT / "side_by_side.mp4"
FULL_REPORT = REPORT / "full"
ABLATIONS = REPORT / "ablations"

_ARTIFACTS = Path("artifacts")
CODE = _ARTIFACTS / "code"
CAST = _ARTIFACTS / "cast"
IDENTITIES = _ARTIFACTS / "identities.safetensors"
RECORDINGS = _ARTIFACTS / "recordings.json"
POLICY = _ARTIFACTS / "policy"
DATASET = _ARTIFACTS / "dataset.json"
SUITE = _ARTIFACTS / "suite"
PROTOCOLS = _ARTIFACTS / "protocols"
SESSIONS = _ARTIFACTS / "sessions"
EXAMPLES = _ARTIFACTS / "examples.npz"
READER = _ARTIFACTS / "reader"
BACKBONE = _ARTIFACTS / "backbone.safetensors"
PINNED = _ARTIFACTS / "pinned.json"
CODEC = _ARTIFACTS / "codec.safetensors"
LATENTS = _ARTIFACTS / "latents.json"
BIDIRECTIONAL = _ARTIFACTS / "bidirectional.safetensors"
TEACHER = _ARTIFACTS / "teacher.safetensors"
STUDENT = _ARTIFACTS / "student.safetensors"
PRUNED_CODEC = _ARTIFACTS / "pruned_codec.safetensors"
