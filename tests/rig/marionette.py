"""Lets Selenium drive Firefox over its own protocol, since Debian has no geckodriver."""

import json
import socket
from typing import Any

from .machine import RigError

# Selenium's names for the commands that the tests use, and Firefox's.
_COMMANDS = {
    "newSession": "NewSession", "quit": "DeleteSession", "get": "Navigate",
    "getCurrentUrl": "GetCurrentURL", "findElement": "FindElement", "findElements": "FindElements",
    "clickElement": "ElementClick", "actions": "PerformActions",
    "sendKeysToElement": "ElementSendKeys", "w3cExecuteScript": "ExecuteScript",
    "w3cExecuteScriptAsync": "ExecuteAsyncScript", "screenshot": "TakeScreenshot",
}
_OWN_PARAMETERS: dict[str, dict[str, Any]] = {"newSession": {}, "screenshot": {"full": False}}


class Marionette:
    """A `command_executor`. A message is its length in digits, a colon, and JSON."""

    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=100)
        self._replies = self._socket.makefile("rb")
        self._receive()

    def _receive(self) -> Any:
        length = b""
        while (byte := self._replies.read(1)) != b":":
            if not byte:
                raise RigError("Firefox closed the connection")
            length += byte
        return json.loads(self._replies.read(int(length)))

    def send(self, command: str, parameters: dict[str, Any]) -> Any:
        message = json.dumps([0, 1, command, parameters]).encode()
        self._socket.sendall(b"%d:%s" % (len(message), message))
        _, _, error, result = self._receive()
        if error:
            raise RigError(f"{command}: {error['error']}: {error['message']}")
        return result["value"] if isinstance(result, dict) and set(result) == {"value"} else result

    def in_chrome(self, script: str, *arguments: Any) -> Any:
        """Runs a script in the browser's own window, around the page."""
        self.send("Marionette:SetContext", {"value": "chrome"})
        try:
            return self.send("WebDriver:ExecuteScript", {"script": script, "args": arguments})
        finally:
            self.send("Marionette:SetContext", {"value": "content"})

    def execute(self, command: str, parameters: dict[str, Any]) -> dict[str, Any]:
        own = _OWN_PARAMETERS.get(command, parameters)
        return {"value": self.send(f"WebDriver:{_COMMANDS[command]}", own)}

    def close(self) -> None:
        self._replies.close()
        self._socket.close()
