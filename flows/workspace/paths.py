"""Where things lie in a workspace. dvc.yaml names the same paths."""

from pathlib import Path

DEFAULT_WORKSPACE = Path("workspace")
PARAMS = Path("params.yaml")
GRAPH = Path("dvc.yaml")
LOCK = Path("dvc.lock")
WARM_START = Path("warm_start")
START_ENGINE = Path("start_engine")
START_CODEC, START_IDENTITIES = START_ENGINE / "codec.safetensors", START_ENGINE / "identities.safetensors"
EARLIER_BATCHES = Path("data/earlier.json")
WORK = Path("work")
LOCK_COPY = WORK / "dvc.lock.copy"
ENCODED = WORK / "encoded"
SCORED = WORK / "scored"
SEARCHED = WORK / "searched"
FAILURE = WORK / "failure.txt"
ENGINE = Path("engine")
NO_REWARDS = Path("agents/rewards/unavailable.json")
KEPT = Path("engines")
REPORT = Path("report")
SCORES = REPORT / "scores.json"
CODEC_SHEET = REPORT / "codec.png"
VIDEO = REPORT / "side_by_side.mp4"
FULL_REPORT = REPORT / "full"
SHORT_REPORT = REPORT / "short"
MODEL_REPORTS = REPORT / "models"
SEARCH_REPORT = REPORT / "search"
ABLATIONS = REPORT / "ablations"

_ARTIFACTS = Path("artifacts")
CODE = _ARTIFACTS / "code"
CAST = _ARTIFACTS / "cast"
IDENTITIES = _ARTIFACTS / "identities.safetensors"
CODEC_IDENTITIES = _ARTIFACTS / "codec_identities.safetensors"
RECORDINGS = _ARTIFACTS / "recordings.json"
POLICY = _ARTIFACTS / "policy"
DATASET = _ARTIFACTS / "dataset.json"
SUITE = _ARTIFACTS / "suite"
VALIDATION = _ARTIFACTS / "validation"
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
