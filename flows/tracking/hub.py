"""Fetches an engine from the Hugging Face Hub, into the cache that the Hub's library keeps."""

from pathlib import Path

from ...episodes.errors import WanToFightError
from ...models.config import BUNDLE_FILE

_FETCHED = ["*.json", "*.safetensors", "*.safetensors.gz", "*.onnx"]


def download_from_hub(address: str) -> Path:
    """`address` is OWNER/NAME, or OWNER/NAME@REVISION."""
    try:
        from huggingface_hub import snapshot_download
    except ModuleNotFoundError:
        raise WanToFightError("An engine on the Hub needs its library. Run `pip install huggingface_hub`.") from None
    repository, _, revision = address.partition("@")
    try:
        # The header comes first, so that another kind of model's weights are never fetched.
        folder = Path(snapshot_download(repository, revision=revision or None, allow_patterns=BUNDLE_FILE))
        if is_engine := (folder / BUNDLE_FILE).is_file():
            snapshot_download(repository, revision=folder.name, allow_patterns=_FETCHED)
    # The library's own errors, its HTTP client's and the system's have no other base in common.
    except Exception as error:
        raise WanToFightError(
            f"hf://{address} could not be fetched: {' '.join(str(error).split())} Check the name, and for a private "
            "repository run `hf auth login`."
        ) from error
    if not is_engine:
        raise WanToFightError(f"hf://{address} holds no engine: it has no {BUNDLE_FILE}.")
    return folder
