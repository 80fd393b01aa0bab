"""Drives a gateway with the official Python client, and prints what it saw as JSON.

    python python_client.py MODE ENTRY CALLS

MODE is the client's `mode`, ENTRY an `mcpServers` entry, and CALLS a list of
`tools/call` params. The last two are JSON.
"""

import json
import sys
from contextlib import AsyncExitStack
from typing import Any

import anyio
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def connect(stack: AsyncExitStack, mode: str, entry: dict[str, Any]) -> Client:
    if "url" in entry:
        http = httpx2.AsyncClient(headers=entry["headers"], timeout=30, trust_env=False)
        await stack.enter_async_context(http)
        server = streamable_http_client(entry["url"], http_client=http)
    else:
        server = StdioServerParameters(command=entry["command"], args=entry["args"])
    return await stack.enter_async_context(Client(server, mode=mode))


async def main(mode: str, entry: dict[str, Any], calls: list[dict[str, Any]]) -> None:
    progress: list[float] = []

    async def note_progress(step: float, total: float | None, message: str | None) -> None:
        progress.append(step)

    async with AsyncExitStack() as stack:
        client = await connect(stack, mode, entry)
        listed = await client.list_tools()
        results = []
        for call in calls:
            result = await client.call_tool(
                call["name"],
                call["arguments"],
                progress_callback=note_progress,
                meta=call.get("_meta"),
            )
            results.append(result.model_dump(mode="json", by_alias=True, exclude_none=True))
        seen = {
            "version": client.protocol_version,
            "tools": [tool.name for tool in listed.tools],
            "results": results,
            "progress": progress,
        }
    print(json.dumps(seen))


if __name__ == "__main__":
    anyio.run(main, sys.argv[1], json.loads(sys.argv[2]), json.loads(sys.argv[3]))
