import subprocess
import time
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def redis_server(folder):
    """The URL of a new, empty server."""
    address = Path(folder, "redis")
    command = ["redis-server", "--port", "0", "--unixsocket", address, "--save", ""]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
        try:
            while not address.exists():
                assert server.poll() is None, "redis-server did not start"
                time.sleep(0.02)
            yield f"unix://{address}"
        finally:
            server.terminate()
