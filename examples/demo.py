"""Starts the service on a free port, grades the example batch over HTTP, and prints the grades."""

import os
import subprocess
import sys
from pathlib import Path

from gradebox import GradeboxError, LocalService

HERE = Path(__file__).parent

if __name__ == "__main__":
    try:
        service = LocalService(HERE / "problems.jsonl")
    except GradeboxError as error:
        sys.exit(error.message)
    with service:
        print(f"Grading examples/items.jsonl with the service at {service.url}", flush=True)
        grade = ["grade", str(HERE / "items.jsonl"), f"--url={service.url}", "--format=table"]
        environment = {**os.environ, "GRADEBOX_TOKEN": service.token}
        sys.exit(subprocess.call([sys.executable, "-m", "gradebox_service", *grade], env=environment))
