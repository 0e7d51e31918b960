"""Started by path: `python __main__.py REPLY_FD END_MARK`."""

import importlib
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    # The package is loaded under a private name, so that neither it nor its modules can hide,
    # or be hidden by, a module of the user's project.
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location("_emerge_kernel", here / "__init__.py")
    assert spec is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module("_emerge_kernel.serve").serve(int(sys.argv[1]), sys.argv[2].encode())
