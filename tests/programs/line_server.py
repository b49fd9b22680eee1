"""Answers each line of a client, in asyncio. "collect" collects garbage, and "sleep" blocks."""

import asyncio
import gc
import time

KEPT = [[number] for number in range(50_000)]


async def serve(lines: asyncio.StreamReader, answers: asyncio.StreamWriter) -> None:
    while line := await lines.readline():
        if line == b"collect\n":
            gc.collect()
        if line == b"sleep\n":
            time.sleep(0.005)
        answers.write(b"\n")


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    print("port", server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
