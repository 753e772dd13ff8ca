"""Names the install line that brings a missing library."""

import re
from pathlib import Path

_REQUIREMENTS = Path(__file__).parents[1] / "requirements"
_DISTRIBUTIONS = {"cv2": "opencv-python-headless", "PIL": "pillow", "Xlib": "python-xlib", "ruamel": "ruamel.yaml"}
_INSTALLS = {
    "play.txt": "pip install -r requirements/play.txt",
    "host.txt": "pip install -r requirements/play.txt -r requirements/host.txt",
}


def install_line(module: str) -> str:
    """The smallest install that has it, to be run in the checkout."""
    package = module.partition(".")[0]
    name = re.escape(_DISTRIBUTIONS.get(package, package))
    for file, line in _INSTALLS.items():
        if re.search(rf"^{name}[>=]", (_REQUIREMENTS / file).read_text("utf-8"), re.MULTILINE):
            return line
    return "pip install ."
