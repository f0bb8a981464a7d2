"""Linux routers, each in a namespace of its own, and links between them that a test can spoil."""

import heapq
import itertools
import os
import random
import select
import threading
import time
from contextlib import nullcontext, suppress

from tests.rig import packets
from tests.rig.netns import Node, ip, sysctl
from tests.rig.responder import open_tun

HERE = "here"


class Wire:
    """A link that passes through this process, since not every kernel has netem. Set its fields at any time."""

    def __init__(self, near, far):
        self.delay_ms = 0
        """Added to the round trip."""
        self.loss = 0.0
        """Of what goes outwards."""
        self.outwards = self.inwards = lambda packet: packet
        """Each gives the packet to pass on, or None."""
        self.late_from = {}
        """Further ms for whatever these addresses send."""
        self.sent = []
        """The time and the bytes of each packet that went outwards."""
        self._near, self._far, self._random, self._open = near, far, random.Random(1), True
        self._thread = threading.Thread(target=self._relay, daemon=True)
        self._thread.start()

    def _relay(self):
        due, tickets = [], itertools.count()
        while self._open:
            wait = max(due[0][0] - time.monotonic(), 0) if due else 0.1
            for end in select.select([self._near, self._far], [], [], wait)[0]:
                packet, now = os.read(end, 65535), time.monotonic()
                if end == self._far:
                    if packet := self.inwards(packet):
                        late = self.delay_ms + self.late_from.get(packets.source(packet), 0)
                        heapq.heappush(due, (now + late / 1000, next(tickets), self._near, packet))
                    continue
                self.sent.append((now, packet))
                if self._random.random() >= self.loss and (packet := self.outwards(packet)):
                    heapq.heappush(due, (now, next(tickets), self._far, packet))
            while due and due[0][0] <= time.monotonic():
                with suppress(OSError):
                    os.write(*heapq.heappop(due)[2:])

    def close(self):
        self._open = False
        self._thread.join()
        os.close(self._near)
        os.close(self._far)


class Routers:
    """A tree of nodes that grows from the current Namespace, which is HERE. Every node forwards, and answers pings.

    Link n has 198.18.n.0/24 and fd00:18:n::/64. Its near end is host 1, and its far end host 2.
    """

    def __init__(self):
        self.nodes, self.wires = {HERE: nullcontext()}, {}
        self._parents, self._links, self._numbers = {}, {}, itertools.count(1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for part in [*self.wires.values(), *list(self.nodes.values())[1:]]:
            part.close()

    def address(self, node, version=4, host=2, parent=None):
        """On its link from its parent."""
        number = self._links[parent or self._parents[node], node]
        return f"198.18.{number}.{host}" if version == 4 else f"fd00:18:{number}::{host:x}"

    def network(self, node, version=4):
        return self.address(node, version, 0) + ("/24" if version == 4 else "/64")

    def via(self, parent, node, version=4):
        return f"via {self.address(node, version, parent=parent)} dev link{self._links[parent, node]}"

    def ip(self, node, *commands):
        with self.nodes[node]:
            return ip(*commands)

    def sysctl(self, node, name, value):
        with self.nodes[node]:
            sysctl(name, value)

    def limit_errors(self, node, ms):
        """One ICMP error to each address in so many ms, after a burst of six. Linux's default is 1000."""
        self.sysctl(node, "ipv4/icmp_ratelimit", ms)
        self.sysctl(node, "ipv6/icmp/ratelimit", ms)

    def chain(self, *names, wired=()):
        """Each is the child of the one before. The link to a node that is `wired` is in `wires` under its name."""
        for parent, node in itertools.pairwise(names):
            self._add(node, parent)
            self.link(parent, node, wired=node in wired)
            self.ip(node, *(f"route add default via {self.address(node, v, 1)}" for v in (4, 6)))
            below = parent
            while above := self._parents.get(below):
                self.ip(above, *(f"route add {self.network(node, v)} {self.via(above, below, v)}" for v in (4, 6)))
                below = above

    def _add(self, node, parent):
        self.nodes[node], self._parents[node] = Node(), parent
        for name in ("ipv4/ip_forward", "ipv6/conf/all/forwarding", "ipv4/icmp_errors_use_inbound_ifaddr"):
            self.sysctl(node, name, 1)
        for name in ("all", "default"):
            self.sysctl(node, f"ipv4/conf/{name}/rp_filter", 0)
            self.sysctl(node, f"ipv4/conf/{name}/send_redirects", 0)
        self.limit_errors(node, 1000)

    def link(self, parent, node, wired=False):
        """It adds no routes."""
        number = self._links[parent, node] = next(self._numbers)
        device, ends = f"link{number}", []
        for end in (parent, node):
            self.sysctl(end, "ipv6/conf/default/accept_dad", 0)
            with self.nodes[end]:
                ends += [open_tun(device)] if wired else []
        if wired:
            self.wires[node] = Wire(*ends)
        else:
            self.ip(parent, f"link add {device} type veth peer name {device} netns {self.nodes[node].path}")
        for end, host in ((parent, 1), (node, 2)):
            self.ip(end, *self._assignments(parent, node, [host]), f"link set {device} up")

    def _assignments(self, parent, node, hosts):
        device = f"dev link{self._links[parent, node]}"
        for host in hosts:
            yield f"address add {self.address(node, 4, host, parent)}/24 {device}"
            yield f"address add {self.address(node, 6, host, parent)}/64 {device} nodad"

    def hosts(self, node, count, version=4):
        """So many more addresses, for which the node answers."""
        numbers = range(10, 10 + count)
        self.ip(node, *self._assignments(self._parents[node], node, numbers))
        return [self.address(node, version, host) for host in numbers]
