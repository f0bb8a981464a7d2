"""A real nginx and a real dnsmasq on the loopback of the current Namespace, and certificates for them."""

import socket
import subprocess

from tests.rig.netns import require_own_namespace
from tests.rig.processes import Server
from tests.rig.tools import tool

HTTP, HTTPS, TLS_1_2, EXPIRED = 8080, 8443, 8412, 8444
DNS = 5353

_NGINX = """
daemon off;
master_process off;
pid {folder}/pid;
error_log stderr;
events {{ worker_connections 4000; }}
http {{
    log_format seen '$server_port $remote_addr $request_uri $remote_user $http_host';
    access_log {access_log};
    {temporary}
    ssl_certificate_key {folder}/key.pem;
    ssl_protocols TLSv1.2 TLSv1.3;
    server {{
        listen {HTTP} backlog=4000;
        listen {HTTPS} ssl backlog=4000;
        ssl_certificate {folder}/good.pem;
        location / {{ return 200 "ok"; }}
        location /moved {{ return 302 /followed; }}
        location /missing {{ return 404; }}
        location /broken {{ return 503; }}
        location /dropped {{ return 444; }}
        location /private {{
            if ($http_authorization != "Basic bWU6aHVudGVyMg==") {{ return 401; }}
            if ($arg_token != "sesame") {{ return 403; }}
            return 200 "ok";
        }}
    }}
    server {{ listen [::1]:{HTTP}; return 200 "ok"; }}
    server {{ listen {TLS_1_2} ssl; ssl_protocols TLSv1.2; ssl_certificate {folder}/good.pem; return 200 "ok"; }}
    server {{ listen {EXPIRED} ssl; ssl_certificate {folder}/expired.pem; return 200 "ok"; }}
}}
"""


def listening(port):
    with socket.socket() as trial:
        return trial.connect_ex(("127.0.0.1", port)) == 0


class Nginx(Server):
    """/private wants me:hunter2 and ?token=sesame. `ca_file` vouches for 127.0.0.1 and localhost."""

    def __init__(self, folder, logged=True):
        require_own_namespace()
        super().__init__(folder)
        self.ca_file, self._access_log, self._logged = folder / "ca.pem", folder / "access", logged
        key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout"
        signing = "x509 -req -in request.pem -CA ca.pem -CAkey ca.key -copy_extensions copy"
        for command in (
            f"req -x509 {key} ca.key -out ca.pem -subj /CN=authority -days 30 -addext keyUsage=keyCertSign",
            f"req {key} key.pem -out request.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1,DNS:localhost",
            f"{signing} -out good.pem -days 30",
            f"{signing} -out expired.pem -days -1",
        ):
            subprocess.run([tool("openssl"), *command.split()], cwd=folder, check=True, capture_output=True)

    def _command(self):
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = " ".join(f"{kind}_temp_path {self.folder};" for kind in kinds)
        access_log = f"{self._access_log} seen" if self._logged else "off"
        ports = {"HTTP": HTTP, "HTTPS": HTTPS, "TLS_1_2": TLS_1_2, "EXPIRED": EXPIRED}
        config = self.folder / "nginx.conf"
        config.write_text(
            "user root;" + _NGINX.format(folder=self.folder, temporary=temporary, access_log=access_log, **ports)
        )
        return tool("nginx"), "-e", "stderr", "-c", config

    def _ready(self):
        return listening(HTTP)

    def requests(self):
        """Each one's port, client, URI, user and Host header."""
        return [line.split() for line in self._access_log.read_text().splitlines()]


class Dnsmasq(Server):
    """It knows web.test, has a TXT record too long for UDP at big.test, and refuses names outside .test."""

    def _command(self):
        require_own_namespace()
        options = [
            *("no-daemon", "conf-file=/dev/null", "no-resolv", "no-hosts", "bind-interfaces", "local=/test/"),
            *(f"port={DNS}", "listen-address=127.0.0.1,::1", "host-record=web.test,192.0.2.1,2001:db8::1"),
            *(f"txt-record=big.test,{letter * 250}" for letter in "abcdefgh"),
        ]
        return tool("dnsmasq"), *(f"--{option}" for option in options)

    def _ready(self):
        return listening(DNS)
