"""The MLflow server of `ui`. Plain `mlflow server` asks for no password, and obeys any page on a port of loopback."""

import os
import secrets
from argparse import ArgumentParser
from base64 import b64decode

import uvicorn
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp

from ...play.access import Middleware
from ..workspace.environment import password_for


class Guard(Middleware):
    """It takes Basic authentication, since a browser would send a cookie to every other port too."""

    def __init__(self, app: ASGIApp, password: str) -> None:
        self._app, self._password = app, password.encode()

    def _answer(self, request: HTTPConnection) -> Response | None:
        # A browser that has been given the password adds it to other pages' requests as well.
        if request.headers.get("origin") not in (None, f"http://{request.headers.get('host')}"):
            return PlainTextResponse("This server answers only its own page.", 403)
        try:
            given = b64decode(request.headers.get("authorization", "").removeprefix("Basic ")).partition(b":")[2]
        except ValueError:
            given = b""
        if secrets.compare_digest(given, self._password):
            return None
        asking = {"WWW-Authenticate": 'Basic realm="wantofight"'}
        return PlainTextResponse("Give any user name, and the password whose file `wantofight ui` named.", 401, asking)


def _serve(store: str, host: str, port: int) -> None:
    from mlflow.server import constants

    os.environ |= {
        constants.BACKEND_STORE_URI_ENV_VAR: store,
        constants.REGISTRY_STORE_URI_ENV_VAR: store,
        constants.ARTIFACT_ROOT_ENV_VAR: "mlflow-artifacts:/",
        constants.ARTIFACTS_DESTINATION_ENV_VAR: "./mlartifacts",
        constants.SERVE_ARTIFACTS_ENV_VAR: "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    from mlflow.server.fastapi_app import app

    uvicorn.run(Guard(app, password_for("mlflow", port).read_text("utf-8").strip()), host=host, port=port)


if __name__ == "__main__":
    parser = ArgumentParser()
    parser.add_argument("store")
    parser.add_argument("--host")
    parser.add_argument("--port", type=int)
    _serve(**vars(parser.parse_args()))
