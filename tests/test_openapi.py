import httpx
import yaml

from gradebox_service.app import create_app
from support.needs import ROOT

DOCUMENT = yaml.safe_load((ROOT / "openapi.yaml").read_text())


def test_the_file_matches_the_app():
    assert create_app(None).openapi() == DOCUMENT, "run `make openapi`"


def test_the_example_request_gets_the_example_reply(server):
    operation = DOCUMENT["paths"]["/v1/grade"]["post"]
    request = operation["requestBody"]["content"]["application/json"]["example"]
    example = operation["responses"]["200"]["content"]["application/json"]["example"]
    reply = httpx.post(f"{server.url}/v1/grade", json=request, trust_env=False).json()
    assert reply["summary"] == example["summary"]
    assert reply["grades"] == [{**example["grades"][0], "cpu_seconds": reply["grades"][0]["cpu_seconds"]}]
