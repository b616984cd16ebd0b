"""Print the REST API's OpenAPI schema, from which `make lint-page` generates the page's types."""

import asyncio
import json
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from likecase import Archive
from likecase.web.app import create_app
from likecase.web.settings import Settings


async def schema(archive: Archive) -> str:
    """Ask the application in this process, with no server."""
    settings = Settings()
    transport = httpx.ASGITransport(create_app(archive, settings))
    bearer = {"authorization": f"Bearer {settings.token}"}
    async with httpx.AsyncClient(transport=transport, headers=bearer) as client:
        return (await client.get("http://127.0.0.1/openapi.json")).raise_for_status().text


def with_tuples(node: dict[str, Any]) -> dict[str, Any]:
    """Restate a list of fixed length as a tuple.

    openapi-typescript's own `--array-length` would nest every real tuple in another.
    """
    if "items" in node and (length := node.get("maxItems")) and length == node.get("minItems"):
        node["prefixItems"] = [node.pop("items")] * length
    return node


if __name__ == "__main__":
    with TemporaryDirectory() as folder, Archive(folder) as empty:
        print(json.dumps(json.loads(asyncio.run(schema(empty)), object_hook=with_tuples)))
