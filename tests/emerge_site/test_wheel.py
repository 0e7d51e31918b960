import re
import subprocess
import sys

from tests.daemon import REPOSITORY


def python_module(*args):
    subprocess.run([sys.executable, "-m", *args], check=True, capture_output=True)


def test_the_wheel_serves_from_a_folder_that_has_a_policy_package_of_its_own(new_daemon, tmp_path):
    python_module("build", "--wheel", "--no-isolation", "--outdir", tmp_path, REPOSITORY)
    (wheel,) = tmp_path.glob("*.whl")
    target = tmp_path / "installed"
    python_module("pip", "install", "--no-index", "--no-deps", "--target", target, wheel)
    assert not (target / "tests").exists()
    with (target / "cockpit/static/cockpit/cockpit.css").open("a") as stylesheet:
        stylesheet.write("/* the installed copy */")
    daemon = new_daemon(PYTHONPATH=target)
    (daemon.project / "policy").mkdir()
    (daemon.project / "policy/__init__.py").write_text("raise SystemExit('the wrong policy')")

    daemon.start(command=[target / "bin/emerge", "serve"], fresh=True)

    page = daemon.http.get("/").text
    assert "No intents yet" in page
    files = [daemon.http.get(path) for path in re.findall(r'"(/static/[^"]+)"', page)]
    assert {file.status_code for file in files} == {200}
    assert any(file.text.endswith("/* the installed copy */") for file in files)
