"""Starts the service on a free port, grades the example batch over HTTP, and prints the grades."""

import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
GRADEBOX = [sys.executable, "-m", "gradebox_service"]


def main() -> int:
    serve = [*GRADEBOX, "serve", "--port=0", "--log-format=text", f"--problems={HERE / 'problems.jsonl'}"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as service:
        try:
            for line in service.stderr or ():
                print(line, end="", flush=True)
                if url := re.search(r"Listening on (\S+)", line):
                    return subprocess.call(
                        [*GRADEBOX, "grade", HERE / "items.jsonl", f"--url={url[1]}", "--format=table"]
                    )
            return 1
        finally:
            service.terminate()


if __name__ == "__main__":
    sys.exit(main())
