import json
import os
import subprocess
import sys

NO_NETWORK = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("NETWORK", arguments, file=sys.stderr)
        raise OSError("no network")

sys.addaudithook(refuse)
from gaitjax.cli import main
sys.exit(main(["demo"]))
"""


def test_the_demo_learns_both_methods_with_no_network(tmp_path):
    as_for_users = {name: value for name, value in os.environ.items() if name != "XLA_FLAGS"}
    done = subprocess.run(
        [sys.executable, "-c", NO_NETWORK],
        cwd=tmp_path,
        env=as_for_users,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "NETWORK" not in done.stderr, done.stderr
    assert done.stdout.count("Measured on synthetic") == 2
    for run in ("skeleton", "slack_gan"):
        results = json.loads((tmp_path / "gaitjax-demo" / run / "results.json").read_text())
        assert results["nm"]["cross_view"] > 5 * 100 / results["about"]["test_people"]
    assert "Generated GEIs" in (tmp_path / "gaitjax-demo/report.html").read_text()
