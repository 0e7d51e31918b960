import re
from pathlib import Path

from tests.daemon import REPOSITORY


def test_the_wheel_serves_from_a_folder_that_has_a_policy_package_of_its_own(new_daemon, installed):
    assert not (installed / "tests").exists()
    with (installed / "cockpit/static/cockpit/cockpit.css").open("a") as stylesheet:
        stylesheet.write("/* the installed copy */")
    daemon = new_daemon(PYTHONPATH=installed)
    (daemon.project / "policy").mkdir()
    (daemon.project / "policy/__init__.py").write_text("raise SystemExit('the wrong policy')")

    daemon.start(command=[installed / "bin/emerge", "serve"], fresh=True)

    page = daemon.http.get("/").text
    assert "<title>Overview" in page
    files = [daemon.http.get(path) for path in re.findall(r'"(/static/[^"]+)"', page)]
    assert {file.status_code for file in files} == {200}
    assert any(file.text.endswith("/* the installed copy */") for file in files)


def test_the_wheel_holds_the_whole_plugin_and_ties_it_to_its_own_launcher(new_daemon, installed):
    printed = new_daemon(PYTHONPATH=installed).run(installed / "bin/emerge", "plugin", "path")

    folder, bundle = Path(printed.stdout.strip()), REPOSITORY / "plugin/bundle"
    assert all((folder / file.relative_to(bundle)).exists() for file in bundle.rglob("*"))
    assert str(installed / "bin/emerge-hook") in (folder / ".mcp.json").read_text()
