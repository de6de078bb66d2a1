"""The soak's processes, all on loopback."""

import asyncio
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from time import monotonic

import psutil  # type: ignore[import-untyped]
from prompts import write_policies

_HERE = Path(__file__).parent
_START_SECONDS = 60
_CONFIGURATION = """\
port = {port}
audit = "{audit.name}"
recipient_header = "x-user"
destination = "reload {reloads}"

[[upstream]]
url = "{upstream}"
policy = "{policy.name}"
input_policy = "{input_policy.name}"
"""


class Server:
    """One process, which comes back on the same port when it is started again."""

    def __init__(self, name: str, folder: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.name, self.url = name, f"http://127.0.0.1:{self.port}"
        self.log, self.audit = folder / f"{name}.log", folder / f"{name}.jsonl"
        self.command: list[object] = []
        self.outages: list[tuple[float, float]] = []

    async def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = psutil.Popen(
                list(map(str, self.command)),
                cwd=self.log.parent,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        async with asyncio.timeout(_START_SECONDS):
            while self.process.poll() is None:
                with suppress(ConnectionRefusedError):
                    _, writer = await asyncio.open_connection("127.0.0.1", self.port)
                    return writer.close()
                await asyncio.sleep(0.05)
        raise RuntimeError(f"{self.name} did not start:\n{self.log.read_text()}")

    def kill(self) -> None:
        with suppress(AttributeError, psutil.NoSuchProcess):  # it never started, or has ended
            self.process.kill()
            self.process.wait()

    async def restart(self, *, frozen: float, dead: float) -> None:
        began = monotonic()
        self.process.suspend()
        await asyncio.sleep(frozen)
        self.kill()
        await asyncio.sleep(dead)
        await self.start()
        self.outages.append((began, monotonic()))


class Servers:
    def __init__(self, folder: Path) -> None:
        self.redis, self.upstream, self.serve, self.scanned = self._all = [
            Server(name, folder) for name in ("redis", "upstream", "serve", "scanned")
        ]
        self.proxies = (self.serve, self.scanned)
        self.reloads, self._configuration = 0, folder / "holdback.toml"
        self._policies = write_policies(folder)
        self._configure()
        self.redis.command = ["redis-server", "--bind", "127.0.0.1", "--port", self.redis.port]
        self.redis.command += ["--save", ""]
        self.upstream.command = [sys.executable, _HERE / "upstream.py", self.upstream.port]
        self.upstream.command += [self.upstream.audit]
        self.serve.command = [sys.executable, "-m", "holdback", "serve"]
        self.serve.command += ["--config", self._configuration]
        self.scanned.command = ["env", "MALLOC_MMAP_THRESHOLD_=1048576"]  # as the manual advises
        self.scanned.command += [sys.executable, _HERE / "scanned_proxy.py", self.scanned.port]
        self.scanned.command += [self.upstream.url, f"redis://127.0.0.1:{self.redis.port}"]
        self.scanned.command += [self.scanned.audit, *self._policies]

    def _configure(self) -> None:
        """The audit records' `destination` shows which version of the file was in force."""
        policy, input_policy = self._policies
        self._configuration.write_text(
            _CONFIGURATION.format(
                port=self.serve.port,
                audit=self.serve.audit,
                reloads=self.reloads,
                upstream=self.upstream.url,
                policy=policy,
                input_policy=input_policy,
            )
        )

    async def reload(self) -> None:
        self.reloads += 1
        self._configure()
        self.serve.process.send_signal(signal.SIGHUP)

    async def start(self, cleanup: ExitStack) -> None:
        for server in self._all:
            cleanup.callback(server.kill)
            await server.start()
