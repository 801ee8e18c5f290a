"""A measuring program, which answers each line of JSON with another."""

import json
import subprocess
import threading
from typing import Any

Json = dict[str, Any]

PATIENCE_SECONDS = 40


class Server:
    """It starts when it is first asked, and again after a failure, which may have spoilt its device."""

    def __init__(self, command: list[str], environment: dict[str, str] | None = None) -> None:
        self.command, self.environment = command, environment
        self.process: subprocess.Popen[bytes] | None = None

    def ask(self, **request: object) -> Json:
        """The answer, which has an `error` if there is no other."""
        try:
            answer = self.exchange(request)
        except (OSError, ValueError) as error:
            answer = {"error": str(error)}
        if "error" in answer:
            self.close()
        return answer

    def exchange(self, request: Json) -> Json:
        pipe = subprocess.PIPE
        self.process = self.process or subprocess.Popen(self.command, stdin=pipe, stdout=pipe, env=self.environment)
        assert self.process.stdin and self.process.stdout
        watchdog = threading.Timer(PATIENCE_SECONDS, self.process.kill)
        watchdog.start()
        try:
            self.process.stdin.write(json.dumps(request).encode() + b"\n")
            self.process.stdin.flush()
            line = self.process.stdout.readline()
        finally:
            overdue = watchdog.finished.is_set()
            watchdog.cancel()
        if line:
            return dict(json.loads(line))
        cause = f"took over {PATIENCE_SECONDS} s" if overdue else f"ended with status {self.process.wait()}"
        return {"error": f"{self.command[0]} {cause}"}

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None
