"""Writes the secrets that docker-compose.yml shares between its services, so that none has a default."""

import json
import os
import secrets
import shlex
import sys
from pathlib import Path
from urllib.parse import quote


def _settle(path: Path, variable: str) -> str:
    """The variable if it is set, else the last start's value, else a new one."""
    value = os.environ.get(variable) or (path.read_text() if path.exists() else secrets.token_urlsafe(24))
    path.write_text(value)
    return value


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    token = _settle(directory / "token", "GRADEBOX_TOKEN")
    password = _settle(directory / "redis-password", "REDIS_PASSWORD")
    (directory / "redis.conf").write_text(f"requirepass {json.dumps(password, ensure_ascii=False)}\n")
    url = f"redis://:{quote(password, safe='')}@redis:6379"
    (directory / "env").write_text(
        f"GRADEBOX_TOKEN={shlex.quote(token)}\nGRADEBOX_REDIS_URL={shlex.quote(url)}\n"
    )
