"""The two servers of the proxy's benchmark, each as one process in front of a port."""

import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from typing import NamedTuple

import psutil

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")

# Its cheapest form: no log, no buffering, and upstream connections that are kept.
_NGINX_CONF = """
daemon off;
master_process off;
pid nginx.pid;
worker_rlimit_nofile 4096;
events {{ worker_connections 4096; }}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    upstream model {{ server 127.0.0.1:{upstream_port}; keepalive 1024; }}
    server {{
        listen 127.0.0.1:{port} backlog=2048;
        location / {{
            proxy_pass http://model;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_buffering off;
        }}
    }}
}}
"""


class Server(NamedTuple):
    process: psutil.Popen
    port: int

    def cpu_seconds(self):
        times = self.process.cpu_times()
        return times.user + times.system


@contextmanager
def _running(command, **options):
    with psutil.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def holdback_serve(upstream_port):
    command = [sys.executable, "-m", "holdback", "serve", "--port", "0"]
    command += ["--upstream", f"http://127.0.0.1:{upstream_port}"]
    with _running(command, stderr=subprocess.PIPE, text=True) as process:
        yield Server(process, int(re.search(r":(\d+)$", process.stderr.readline())[1]))


@contextmanager
def nginx(upstream_port, folder):
    with socket.create_server(("127.0.0.1", 0)) as unused:  # nginx cannot take port 0
        port = unused.getsockname()[1]
    conf = _NGINX_CONF.format(port=port, upstream_port=upstream_port)
    (folder / "nginx.conf").write_text(conf, encoding="utf-8")
    with _running([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        while not (folder / "nginx.pid").exists():  # written once it listens
            assert process.poll() is None, "nginx did not start"
            time.sleep(0.01)
        yield Server(process, port)
