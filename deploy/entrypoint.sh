#!/bin/sh
# `delaycast` in the image. bin/python carries CAP_NET_RAW, so the kernel refuses to start it where that capability is
# dropped. bin/python3 is a plain copy, which pings by the datagram sockets that net.ipv4.ping_group_range allows.
bin=${0%/*}/../bin
python=$bin/python
"$python" -I -S -c '' 2>/dev/null || python=$bin/python3
exec "$python" "$bin/delaycast" "$@"
