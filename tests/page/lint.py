"""Check the page's script with TypeScript, ESLint and Prettier: python -m tests.page.lint [--fix]"""

import os
import subprocess
import sys

from tests.rig.npm import TYPESCRIPT, node_modules
from tests.rig.tools import REPOSITORY, Unavailable, tool

STATIC = "delaycast/web/static"
PACKAGES = TYPESCRIPT, "@types/plotly.js@3.0", "eslint@9.39", "@eslint/js@9.39", "prettier@3.6"


def main(fix):
    modules = node_modules(*PACKAGES)
    commands = [
        ["prettier", "--print-width", "120", "--log-level", "warn", "--write" if fix else "--check", STATIC],
        ["tsc", "--project", "tests/page/tsconfig.json", "--typeRoots", modules / "@types"],
        ["eslint", "--config", "tests/page/eslint.config.cjs", "--max-warnings", "0", STATIC],
    ]
    environment = os.environ | {"NODE_PATH": str(modules)}
    return max(
        subprocess.run([tool("node"), modules / ".bin" / name, *arguments], cwd=REPOSITORY, env=environment).returncode
        for name, *arguments in commands
    )


if __name__ == "__main__":
    try:
        sys.exit(main("--fix" in sys.argv))
    except Unavailable as lack:
        print(f"The page's script was not checked: {lack}", file=sys.stderr)
        sys.exit(bool(os.environ.get("CI")))
