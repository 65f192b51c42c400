"""Starts the recorder during `import suture`, if the `suture` command is running this script."""

import os

REQUEST_VARIABLE = "_SUTURE_REQUEST"


def record_if_asked() -> None:
    if request := os.environ.get(REQUEST_VARIABLE):
        from . import recorder

        recorder.start(recorder.Request.decode(request))
