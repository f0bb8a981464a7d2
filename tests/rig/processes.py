"""Child processes that cannot be left behind."""

import signal
import socket
import subprocess
import sys

from tests.rig.tools import REPOSITORY, tool
from tests.rig.waiting import wait_for


def spawn(*command, **options):
    """A Popen that the kernel kills when the calling thread ends, even if the test run itself is killed."""
    options.setdefault("stdin", subprocess.DEVNULL)
    # A test run started in a shell's background ignores SIGINT, and its children would inherit that.
    interruptible = "env", "--default-signal=INT"
    return subprocess.Popen([tool("setpriv"), "--pdeathsig", "KILL", *interruptible, *map(str, command)], **options)


def spawn_module(module, *arguments, **options):
    return spawn(sys.executable, "-m", module, *arguments, cwd=REPOSITORY, **options)


def end(process, patience=5.0):
    """Stop a process, paused or not, and reap it."""
    process.terminate()
    process.send_signal(signal.SIGCONT)
    try:
        process.wait(patience)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(socket.AF_INET, kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """A program with its files in one folder. Subclasses give `_command`, `_ready` and, at will, `_environment`."""

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.log = folder / "log"
        self.process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def _environment(self):
        return None

    def start(self):
        """Returns once it answers. It keeps its port and its data from one start to the next."""
        with self.log.open("w") as log:
            self.process = spawn(*self._command(), stdout=log, stderr=log, env=self._environment())
        wait_for(lambda: self.process.poll() is not None or self._ready(), 60)
        if self.process.poll() is not None:
            raise RuntimeError(f"{type(self).__name__} did not start:\n{self.log.read_text()}")

    def stop(self):
        if self.process:
            end(self.process)
            self.process = None

    def restart(self):
        self.stop()
        self.start()

    def pause(self):
        """Hang: the port stays open and nothing answers."""
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)
