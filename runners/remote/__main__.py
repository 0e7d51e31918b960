"""Started by path: `python __main__.py COMMAND`."""

import importlib
import sys
from pathlib import Path
from types import ModuleType

if __name__ == "__main__":
    # The package gets one name wherever it lies, and its modules hide none of Python's own.
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    package = sys.modules["emerge_runner"] = ModuleType("emerge_runner")
    package.__path__ = [str(here.parent)]
    if sys.argv[1:2] == ["--reap"]:
        importlib.import_module("emerge_runner.remote.reaping").reap(sys.argv[2])
    else:
        sys.exit(importlib.import_module("emerge_runner.remote.commands").main(sys.argv[1:]))
