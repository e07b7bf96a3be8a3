"""Prints the OpenAPI document, for `make openapi`."""

import yaml

from gradebox_service.http.app import create_app

print("# Generated from the app by `make openapi`.")
print(yaml.safe_dump(create_app(None).openapi(), sort_keys=False, width=110), end="")
