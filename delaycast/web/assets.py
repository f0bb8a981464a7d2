"""Where the page's files are."""

from importlib.util import find_spec
from pathlib import Path

from delaycast.errors import DelaycastError

STATIC = Path(__file__).with_name("static")


def plotly_path() -> Path:
    """The script in plotly's wheel. Importing the package to find it would take time and memory."""
    spec = find_spec("plotly")
    if not (spec and spec.origin and (path := Path(spec.origin).parent / "package_data" / "plotly.min.js").is_file()):
        raise DelaycastError("plotly, which draws the charts, is not installed; install delaycast again")
    return path
