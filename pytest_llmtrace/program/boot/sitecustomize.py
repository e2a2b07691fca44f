# mypy: ignore-errors
"""`llmtrace run` puts this folder on PYTHONPATH. Any version of Python may read this file."""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = os.path.dirname(os.path.dirname(_HERE))


def _mark(name, text=""):
    try:
        file = os.open(os.path.join(os.environ["LLMTRACE_LIVE"], name), os.O_CREAT | os.O_WRONLY, 0o600)
    except OSError:  # the run is over
        return
    os.write(file, text.encode("utf-8"))
    os.close(file)


def _trace():
    if sys.hexversion < 0x030B0000:
        raise ImportError("it is older than 3.11")
    from importlib.machinery import PathFinder

    # The command's own copy, whether or not this environment has one.
    if "pytest_llmtrace" not in sys.modules:
        from importlib.util import module_from_spec

        spec = PathFinder.find_spec("pytest_llmtrace", [os.path.dirname(_PACKAGE)])
        sys.modules["pytest_llmtrace"] = package = module_from_spec(spec)
        spec.loader.exec_module(package)
    from pytest_llmtrace.program.child import Child

    Child().start()


sys.path[:] = [path for path in sys.path if os.path.abspath(path) != _HERE]
if "LLMTRACE_PLAN" in os.environ:
    try:
        _trace()
        _mark("python")
    except Exception as error:
        _mark("unable", sys.executable + " cannot import llmtrace: " + str(error))

_ours = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")  # the one that this hides
except ImportError as error:
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _ours)
