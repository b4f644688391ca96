"""The real QGIS, with the plugin installed from its zip into a profile of its own."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from zipfile import ZipFile

import pytest

import toposhape

collect_ignore = ["scenarios.py"]


@pytest.fixture(scope="session")
def qgis_home():
    """The folder of QGIS's programs, where its Python is too."""
    program = shutil.which(os.environ.get("QGIS_PROCESS", "qgis_process"))
    if program is None:
        pytest.skip("needs QGIS: put qgis_process on PATH, or its path in QGIS_PROCESS")
    return Path(program).resolve().parent


@pytest.fixture(scope="session")
def qgis_environment(qgis_home, tmp_path_factory):
    profile = tmp_path_factory.mktemp("profile")
    with ZipFile(toposhape.qgis_plugin(profile / "toposhape.zip")) as archive:
        archive.extractall(profile / "plugins")
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
        "PATH": f"{qgis_home}{os.pathsep}{os.defpath}",
        "QT_QPA_PLATFORM": "offscreen",
        "QGIS_PLUGINPATH": str(profile / "plugins"),
        "QGIS_CUSTOM_CONFIG_PATH": str(profile),
        "XDG_RUNTIME_DIR": str(profile),
    }


@pytest.fixture(scope="session")
def qgis_process(qgis_home, qgis_environment):
    # Debian's qgis_process is a script that passes the real program an option which it refuses.
    program = shutil.which("qgis_process.bin", path=qgis_home) or qgis_home / "qgis_process"

    def run(*words, **variables):
        return subprocess.run([program, *words], env=qgis_environment | variables, capture_output=True, text=True)

    assert run("plugins", "enable", "toposhape_qgis").returncode == 0
    return run


@pytest.fixture(scope="session")
def in_qgis(qgis_home, qgis_environment):
    """Calls a function of scenarios.py in QGIS's own Python, which is started once."""
    command = [qgis_home / "python3", Path(__file__).with_name("scenarios.py")]
    with subprocess.Popen(
        command, env=qgis_environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as python:

        def call(scenario, *arguments, **keywords):
            print(json.dumps([scenario, str(Path.cwd()), arguments, keywords]), file=python.stdin, flush=True)
            answer = json.loads(python.stdout.readline())
            assert "traceback" not in answer, answer["traceback"]
            return answer

        yield call
