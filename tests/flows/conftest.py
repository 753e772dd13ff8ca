import json
import os
import shutil

import pytest
from filelock import FileLock

from wantofight.flows.workspace.environment import configure

ODD_NAME = """my "work'space" é 100%41 ?#&;[a]*${x}"""


@pytest.fixture(scope="session")
def smoke(tmp_path_factory, spawn):
    """A workspace after `run`, and what that printed. It is made once for all the test processes."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "smoke"
    with FileLock(folder / "lock"):
        if not (folder / "printed").exists():
            process = spawn("run", "--profile", "smoke", "--workspace", folder / ODD_NAME, "--json")
            printed, errors = process.communicate()
            assert process.returncode == 0, errors
            (folder / "errors").write_text(errors)
            shutil.copytree(folder / ODD_NAME, folder / "untouched", symlinks=True)
            (folder / "printed").write_text(printed)
    return folder / ODD_NAME, json.loads((folder / "printed").read_text())


@pytest.fixture(scope="session")
def smoke_copy(smoke, tmp_path_factory):
    """For tests that change the workspace."""
    return lambda: shutil.copytree(smoke[0].with_name("untouched"), tmp_path_factory.mktemp("copy") / "my workspace")


@pytest.fixture(scope="module")
def prefect_server(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        local = {name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW_", "PREFECT_"))}
        patch.setattr(os, "environ", local)
        configure(tmp_path_factory.mktemp("prefect"))
        from prefect.testing.utilities import prefect_test_harness

        with prefect_test_harness(server_startup_timeout=None):
            yield


@pytest.fixture
def flow(prefect_server, cli):
    """These flows share a process and a server, since starting those takes longer than they do."""
    return cli
