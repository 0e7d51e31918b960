"""A TCP relay on loopback, which stands for a network that fails."""

import collections
import contextlib
import socket
import threading


class Relay:
    """With several ports it is a load balancer, which gives each connection to the next."""

    def __init__(self, *ports):
        self._ports, self._server = collections.deque(ports), socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._server.getsockname()[1]}"
        self._sockets, self._cut, self._losing = [], False, False

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._sockets.append(self._server)
        self._drop_all()

    @contextlib.contextmanager
    def cut(self):
        self._cut = True
        self._drop_all()
        yield
        self._cut = False

    @contextlib.contextmanager
    def losing_replies(self):
        """The connection of each posted event breaks once the daemon has answered."""
        self._losing = True
        yield
        self._losing = False

    def _accept(self):
        with contextlib.suppress(OSError):
            while near := self._server.accept()[0]:
                if self._cut or not (far := self._connect()):
                    near.close()
                    continue
                self._sockets += [near, far]
                doomed = threading.Event()
                for ends in ((near, far, doomed, True), (far, near, doomed, False)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _connect(self):
        for _ in range(len(self._ports)):
            self._ports.rotate()
            with contextlib.suppress(OSError):
                return socket.create_connection(("127.0.0.1", self._ports[0]))
        return None

    def _copy(self, source, target, doomed, upwards):
        with contextlib.suppress(OSError):
            while (data := source.recv(2**16)) and (upwards or not doomed.is_set()):
                if self._losing and data.startswith(b"POST /runner/event"):
                    doomed.set()
                target.sendall(data)
        _drop(source)
        _drop(target)

    def _drop_all(self):
        while self._sockets:
            _drop(self._sockets.pop())


def _drop(end):
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
