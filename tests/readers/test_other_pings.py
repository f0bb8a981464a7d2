"""Programs that print like ping, and logs that cannot be trusted."""

import pytest

from delaycast.errors import DelaycastError, UsageError
from tests.readers.helpers import START, noted, read, seconds, values

UNIX = "PING a (192.0.2.1) 56(84) bytes of data.\n"
WINDOWS = "Pinging 192.0.2.1 with 32 bytes of data:\n"
ANSWER = "Reply from 192.0.2.1: bytes=32 time=3ms TTL=57\n"
OPEN = "Probing 192.0.2.1:443/tcp - Port is open - time=3.000ms\n"


def reply(seq):
    return f"64 bytes from 192.0.2.1: icmp_seq={seq} ttl=57 time=3 ms\n"


def counts(sent, received):
    return (
        f"\nPing statistics for 192.0.2.1:\n    Packets: Sent = {sent}, Received = {received}, "
        f"Lost = {sent - received} (0% loss),\nApproximate round trip times in milli-seconds:\n"
        "    Minimum = 3ms, Maximum = 3ms, Average = 3ms\n"
    )


# Each is a reply of 3 ms, a loss, a reply of 0.25 ms and a loss.
PROGRAMS = {
    "irtt": """[Connecting] connecting to 192.0.2.1
[192.0.2.1:2112] [Connected] connection established
seq=0 rtt=3ms rd=1.5ms sd=1.5ms ipdv=n/a
seq=2 rtt=250µs rd=140µs sd=110µs ipdv=n/a
[192.0.2.1:2112] [WaitForPackets] waiting 9ms for final packets

                         Min    Mean   Median    Max  Stddev
                RTT    250µs  1.62ms   1.62ms    3ms  1.94ms
   packets sent/received: 4/2 (50.00% loss)
 server packets received: 2/4 (50.00%/0.00% loss up/down)
     bytes sent/received: 240/120
""",
    "tcping for Windows": """
Probing 192.0.2.1:443/tcp - Port is open - time=3.000ms
Probing 192.0.2.1:443/tcp - No response - time=2004.894ms
Probing 192.0.2.1:443/tcp - Port is open - time=0.250ms
Probing 192.0.2.1:443/tcp - Port is closed - time=1.120ms

Ping statistics for 192.0.2.1:443
     4 probes sent.
     2 successful, 2 failed.  (50.00% fail)
Approximate trip times in milli-seconds (successful connections only):
     Minimum = 0.250ms, Maximum = 3.000ms, Average = 1.625ms
""",
    "tcping for Unix": """TCPinging web.example on port 443
Reply from web.example (192.0.2.1) on port 443 TCP_conn=1 time=3.000 ms
No reply from web.example (192.0.2.1) on port 443 TCP_conn=1
No response received for 1 second
Reply from web.example (192.0.2.1) on port 443 TCP_conn=1 time=0.250 ms
No reply from web.example (192.0.2.1) on port 443 TCP_conn=1

--- web.example (192.0.2.1) TCPing statistics ---
4 probes transmitted on port 443 | 2 received, 50.00% packet loss
successful probes:   2
""",
    "psping over TCP": """
PsPing v2.12 - PsPing - ping, latency, bandwidth measurement utility

TCP connect to 192.0.2.1:443:
5 iterations (warmup 1) ping test:
Connecting to 192.0.2.1:443 (warmup): from 192.0.2.9:50001: 9.00ms
Connecting to 192.0.2.1:443: from 192.0.2.9:50002: 3.00ms
Connecting to 192.0.2.1:443: from 0.0.0.0:50003:
This operation returned because the timeout period expired.
Connecting to 192.0.2.1:443: from 192.0.2.9:50004: 0.25ms
Connecting to 192.0.2.1:443: from 0.0.0.0:50005:
The remote computer refused the network connection.

TCP connect statistics for 192.0.2.1:443:
  Sent = 4, Received = 2, Lost = 2 (50% loss),
  Minimum = 0.25ms, Maximum = 3.00ms, Average = 1.62ms
""",
    "paping": """Connecting to web.example [192.0.2.1] on TCP 80:

Connected to 192.0.2.1: time=3.00ms protocol=TCP port=80
Connection timed out
Connected to 192.0.2.1: time=0.25ms protocol=TCP port=80
Connection timed out

Connection statistics:
\tAttempted = 4, Connected = 2, Failed = 2 (50.00%)
""",
    "hping": """HPING a (eth0 192.0.2.1): S set, 40 headers + 0 data bytes
len=46 ip=192.0.2.1 ttl=57 DF id=0 sport=80 flags=SA seq=0 win=29200 rtt=3.0 ms
len=46 ip=192.0.2.1 ttl=57 DF id=0 sport=80 flags=SA seq=2 win=29200 rtt=0.25 ms

--- a hping statistic ---
4 packets transmitted, 2 packets received, 50% packet loss
""",
    "httping": """PING web.example:80 (/):
connected to 192.0.2.1:80 (313 bytes), seq=0 time=  3.00 ms
timeout while receiving reply-headers from host
connected to 192.0.2.1:80 (313 bytes), seq=2 time=  0.25 ms
connect time out
--- http://web.example/ ping statistics ---
4 connects, 2 ok, 50.00% failed, time 4003ms
""",
    "Huawei": """<sw>ping 192.0.2.1
  PING 192.0.2.1: 56  data bytes, press CTRL_C to break
    Reply from 192.0.2.1: bytes=56 Sequence=1 ttl=255 time=3 ms
    Request time out
    Reply from 192.0.2.1: bytes=56 Sequence=3 ttl=255 time=0.25 ms
    Request time out

  --- 192.0.2.1 ping statistics ---
    4 packet(s) transmitted
    2 packet(s) received
    50.00% packet loss
""",
    "Huawei, interrupted": """  PING 192.0.2.1: 56  data bytes, press CTRL_C to break
    Reply from 192.0.2.1: bytes=56 Sequence=1 ttl=255 time=3 ms
    Request time out
    Reply from 192.0.2.1: bytes=56 Sequence=3 ttl=255 time=0.25 ms
    Request time out
""",
    "RouterOS": """[admin@gw] > ping 192.0.2.1
  SEQ HOST                                     SIZE TTL TIME       STATUS
    0 192.0.2.1                                  56  57 3ms
    1 192.0.2.9                                  84  64 990ms12us  host unreachable
    sent=2 received=1 packet-loss=50% min-rtt=3ms avg-rtt=3ms max-rtt=3ms
  SEQ HOST                                     SIZE TTL TIME       STATUS
    2 192.0.2.1                                  56  57 250us
    3                                                              no route to host
    sent=4 received=2 packet-loss=50% min-rtt=250us avg-rtt=1ms625us max-rtt=3ms
""",
    "NX-OS": """PING 192.0.2.1 (192.0.2.1): 56 data bytes
64 bytes from 192.0.2.1: icmp_seq=0 ttl=254 time=3 ms
Request 1 timed out
64 bytes from 192.0.2.1: icmp_seq=2 ttl=254 time=0.25 ms
Request 3 timed out

--- 192.0.2.1 ping statistics ---
4 packets transmitted, 2 packets received, 50.00% packet loss
""",
    "translated errors": UNIX + reply(1) + "De 192.0.2.9 icmp_seq=2 Hôte de destination injoignable\n"
    "64 octets de 192.0.2.1 : icmp_seq=3 ttl=57 temps=0,25 ms\npas encore de réponse pour icmp_seq=4\n",
}


@pytest.mark.parametrize("log", PROGRAMS.values(), ids=PROGRAMS)
def test_programs_like_ping(log):
    assert values(read(log)) == [3, None, 0.25, None]
    assert values(read(log + log)) == [3, None, 0.25, None] * 2


def test_a_powershell_transcript_has_one_host():
    top = "**********\nWindows PowerShell transcript start\nStart time: 20260101000000\nHost Application: powershell\n"
    top += (
        "PSVersion: 5.1.19041.1\nSerializationVersion: 1.1.0.1\n**********\nTranscript started, output file is a.txt\n"
    )
    run = "PS C:\\> ping 192.0.2.1\n\n" + WINDOWS + ANSWER + "Request timed out.\n" + counts(2, 1)
    series = read(top + run + run + "**********\nWindows PowerShell transcript end\n")
    assert (values(series), series.name) == ([3, None] * 2, "192.0.2.1")


def test_a_summary_on_the_way_does_not_end_a_windows_run():
    assert values(read(WINDOWS + ANSWER + counts(1, 1) + "Control-Break\n" + ANSWER + counts(2, 2))) == [3, 3]


def test_what_a_script_prints_for_each_probe_is_passed_over():
    series = read((ANSWER + "Waiting for 5 seconds, press a key to continue ...\n") * 6)
    assert values(series) == [3] * 6
    assert noted(series, "Passed over 5 lines")


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (
            UNIX + reply(1) + "...\n" + reply(9) + "9 packets transmitted, 9 received, 0% packet loss\n",
            "line 5 counts 9",
        ),
        (UNIX + reply(1) + reply(2) + "2 packets transmitted, 1 received, 50% packet loss\n", "show 2 replies"),
        (WINDOWS + ANSWER + counts(4, 4), "counts 4 replies to 4 probes, but .* 1 reply to 1 probe"),
        (WINDOWS + ANSWER + "Out of luck\n" + ANSWER + counts(3, 2), "2 replies to 3 probes"),
        (OPEN + OPEN + "3 probes sent.\n1 successful, 2 failed.\n", "counts 1 reply"),
        (OPEN + "Probing 192.0.2.1:443/tcp - Filtered - time=2000.000ms\n" + OPEN, "line 2: .*Filtered.* neither"),
        (OPEN + "Nobody home\n" * 2 + OPEN * 5, "line 2: 'Nobody home' is neither"),
        ("seq=0 took 3\nseq=1 took 4\nseq=2 rtt=3ms\n", "line 1: 'seq=0 took 3' .* nor are most"),
        ("Sending 5, 100-byte ICMP Echos to 192.0.2.1\n!!.!!\nSuccess rate is 80 percent (4/5)\n", "time of a probe"),
    ],
)
def test_a_log_that_is_not_understood_is_refused(log, message):
    with pytest.raises(DelaycastError, match=message):
        read(log)


def test_a_garbled_probe_is_no_loss():
    assert values(read(UNIX + reply(1) + reply(2).replace("time=3 ms", "ti#?=").replace("bytes", "b") + reply(3))) == [
        3,
        3,
    ]


def test_words_in_a_name_are_no_failure():
    assert values(read("Reply from timeout.example (192.0.2.1) on port 443 time=3 ms timeout=2s\n")) == [3]


def test_interleaved_time_outs_go_to_their_own_host():
    other = OPEN.replace("2.1", "2.2").replace("Port is open", "No response")
    assert values(read((OPEN + other) * 2, host="192.0.2.1")) == [3, 3]
    assert values(read((OPEN + other) * 2, host="192.0.2.2")) == [None, None]
    with pytest.raises(DelaycastError, match="which of the hosts"):
        read((ANSWER + ANSWER.replace("2.1", "2.2")) * 3 + "Request timed out.\n", host="192.0.2.2")


def test_all_addresses_as_one_series():
    log = ANSWER + ANSWER.replace("2.1", "2.2")
    with pytest.raises(UsageError, match="--one-series"):
        read(log)
    assert values(read(log, one_series=True)) == [3, 3]


@pytest.mark.parametrize("replies", [0, 1, 5])
def test_errors_that_come_in_bursts_keep_the_interval(replies):
    log = UNIX + "".join(f"[{START + seq}.003] {reply(seq)}" for seq in range(1, replies + 1))
    for seq in range(replies + 1, replies + 601):
        said = replies + (seq - replies + 2) // 3 * 3 * 1.024 + 1
        log += f"[{START + said:.6f}] From 192.0.2.9 icmp_seq={seq} Destination Host Unreachable\n"
    series = read(log)
    assert series.interval == pytest.approx(1.024, abs=0.03)
    assert seconds(series)[-1] == pytest.approx(replies + 600 * 1.024, abs=5)


def test_a_dead_neighbour_has_two_lines_for_each_probe():
    lines = [(seq, f"no answer yet for icmp_seq={seq}") for seq in range(1, 9) if seq % 3]
    lines += [
        ((seq + 2) // 3 * 3, f"From 192.0.2.9 icmp_seq={seq} Destination Host Unreachable") for seq in range(1, 10)
    ]
    series = read(UNIX + "".join(f"[{START + at}.0] {line}\n" for at, line in sorted(lines)))
    assert (values(series), series.interval) == ([None] * 9, 1)


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize(
    "failure",
    [
        "ping: connect: Network is unreachable",
        "ping: a: Temporary failure in name resolution",
        "FAILED",
        "1 packets transmitted, 0 received, 100% packet loss, time 0ms",
    ],
)
def test_single_pings_from_cron_that_fail(failure, whole):
    good = UNIX + reply(1) + "1 packets transmitted, 1 received, 0% packet loss\n" if whole else reply(1)
    runs = [good, failure + "\n", failure + "\n", good, good, failure + "\n"]
    series = read("".join(f"2026-01-01 00:0{at}:00{chr(10) if whole else ' '}{run}" for at, run in enumerate(runs)))
    assert (values(series), seconds(series)) == ([3, None, None, 3, 3, None], [0, 60, 120, 180, 240, 300])


def test_unknown_words_between_single_pings_are_refused():
    with pytest.raises(DelaycastError, match="line 2: 'oops' is neither"):
        read(reply(1) + "oops\n" * 2 + reply(1) * 6)


@pytest.mark.parametrize("ahead", [0, 500])
def test_two_pings_that_wrote_at_once_are_refused(ahead):
    with pytest.raises(DelaycastError, match="two pings"):
        read(UNIX + "".join(reply(seq) + reply(seq + ahead).replace("2.1", "2.2") for seq in range(1, 30)))


def stamped(seqs, late=0):
    return "".join(f"[{START + seq + late}.0] {reply(seq)}" for seq in seqs)


def test_overlapping_copies_count_once():
    assert seconds(read(stamped(range(1, 9)) + stamped(range(5, 12)))) == list(range(1, 12))


def test_stamps_tell_an_outage_from_two_excerpts():
    assert values(read(stamped(range(1, 30)) + stamped(range(400, 410)))).count(None) == 370
    assert values(read(stamped(range(1, 30)) + stamped(range(400, 410), late=9000))).count(None) == 0


@pytest.mark.parametrize(
    "log",
    [
        "192.0.2.1 is alive, iteration 1, time = 3 ms\nRequest timed out.\n",
        "ARPING 192.0.2.1\n60 bytes from 00:11:22:33:44:55 (192.0.2.1): index=0 time=3.000 msec\nTimeout\n",
        "Unicast reply from 192.0.2.1 [00:11:22:33:44:55]  3.000ms\nSent 2 probes\nReceived 1 response(s)\n",
    ],
)
def test_switches_and_arping(log):
    assert values(read(log * 2)) == [3, None] * 2
