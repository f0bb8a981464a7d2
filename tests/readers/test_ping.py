import numpy as np
import pytest

from delaycast.errors import DelaycastError, UsageError
from tests.readers.helpers import END, START, noted, read, seconds, values

HEADER = "PING example.net (192.0.2.1) 56(84) bytes of data.\n"
BSD_HEADER = "PING example.net (192.0.2.1): 56 data bytes\n"


def reply(seq, rtt=None, address="192.0.2.1"):
    return f"64 bytes from {address}: icmp_seq={seq} ttl=57 time={seq if rtt is None else rtt} ms\n"


def replies(*seqs):
    return "".join(map(reply, seqs))


def summary(sent, received):
    return (
        f"\n--- example.net ping statistics ---\n{sent} packets transmitted, {received} received, "
        f"{100 - 100 * received / sent:g}% packet loss, time 3004ms\nrtt min/avg/max/mdev = 1.0/2.0/3.0/0.5 ms\n"
    )


SEQUENCES = {
    "gap": (HEADER + replies(1, 2, 5), [1, 2, None, None, 5]),
    "leading losses": (HEADER + replies(3, 4), [None, None, 3, 4]),
    "BSD counts from 0": (BSD_HEADER + replies(1, 2), [None, 1, 2]),
    "trailing losses": (HEADER + replies(1, 2) + summary(4, 2), [1, 2, None, None]),
    "nothing but losses": (HEADER + summary(3, 0), [None] * 3),
    "excerpt": (replies(998, 1000) + summary(1000, 990), [998, None, 1000]),
    "whole run without its header": (replies(2, 3) + summary(4, 2), [None, 2, 3, None]),
    "late reply": (HEADER + replies(1, 3, 2, 4), [1, 2, 3, 4]),
    "late first reply": (HEADER + replies(2, 1, 3), [1, 2, 3]),
    "marked duplicate": (HEADER + reply(1) + reply(1, 9).replace("ms", "ms (DUP!)") + reply(2), [1, 2]),
    "unmarked duplicate": (HEADER + reply(1) + reply(1, 9) + replies(2, 3) + reply(2, 9) + reply(4), [1, 2, 3, 4]),
    "wrap": (replies(65534, 65535, 0, 1), [65534, 65535, 0, 1]),
    "loss across a wrap": (replies(65534, 1), [65534, None, None, 1]),
    "late across a wrap": (replies(65534, 0, 65535, 1), [65534, 65535, 0, 1]),
    "appended": (HEADER + reply(1) + summary(2, 1) + HEADER + replies(2, 3), [1, None, None, 2, 3]),
    "appended without headers": (replies(1, 2, 3, 1, 2), [1, 2, 3, 1, 2]),
    "restart far back": (replies(5000, 5001, 1, 2), [5000, 5001, 1, 2]),
    "single pings": (reply(1, 7) + reply(1, 8) + reply(1, 9), [7, 8, 9]),
    "silent run between": (HEADER + reply(1) + HEADER + summary(1, 0) + HEADER + reply(1), [1, None, 1]),
    "-O": (HEADER + "no answer yet for icmp_seq=1\n" + replies(1, 2) + "no answer yet for icmp_seq=3\n", [1, 2, None]),
    "error": (HEADER + reply(1) + "From 192.0.2.254 icmp_seq=2 Destination Host Unreachable\n", [1, None]),
    "redirect": (HEADER + "From 192.0.2.9: icmp_seq=1 Redirect Host(New nexthop: 192.0.2.8)\n" + reply(1), [1]),
    "bad checksum": (HEADER + reply(1) + reply(2).replace("ms", "ms (BAD CHECKSUM!)"), [1, None]),
    "cut off": (HEADER + replies(1, 2) + reply(3, 25)[:-5], [1, 2]),
    "other address": (HEADER + reply(1, address="192.0.2.77") + reply(2), [1, 2]),
    "interim counts": (HEADER + reply(1) + "1/1 packets, 0% loss, min/avg/ewma/max = 1/1/1/1 ms\n" + reply(2), [1, 2]),
    "syslog": (
        "".join(f"box ping[12]: {line}\n" for line in (HEADER + reply(1) + summary(2, 1)).split("\n")),
        [1, None],
    ),
    "each run on one line": (
        "".join(" ".join(run.split()) + "\n" for run in (HEADER + reply(1, 7) + summary(1, 1), HEADER + summary(1, 0))),
        [7, None],
    ),
    "date after the reply": (reply(1).replace("ms", "ms Thu Jan  1 00:00:00 UTC 2026"), [1]),
    "Spanish Windows": ("Respuesta desde 192.0.2.1: bytes=32 tiempo<1m TTL=64\n", [0.5]),
    "colours": (HEADER + f"\x1b[32m{reply(1)}\x1b[0m" + reply(2), [1, 2]),
}


@pytest.mark.parametrize(("log", "expected"), SEQUENCES.values(), ids=SEQUENCES)
def test_sequences(log, expected):
    assert values(read(log)) == expected


DIALECTS = {
    "French": "PING a (192.0.2.1) 56(84) octets de données.\n64 octets de 192.0.2.1 : icmp_seq=1 ttl=6 temps=1,25 ms\n"
    "\n--- statistiques ping a ---\n2 paquets transmis, 1 reçus, 50 % paquets perdus, temps 1003 ms\n",
    "Chinese": "PING a (192.0.2.1) 56(84) 字节的数据。\n64 字节，来自 192.0.2.1: icmp_seq=1 ttl=64 时间=1.25 毫秒\n"
    "\n--- a ping 统计 ---\n已发送 2 个包， 已接收 1 个包, 50% 包丢失, 耗时 1001 毫秒\n",
    "BusyBox": "PING a (192.0.2.1): 56 data bytes\n64 bytes from 192.0.2.1: seq=0 ttl=42 time=1.250 ms\n"
    "\n--- a ping statistics ---\n2 packets transmitted, 1 packets received, 50% packet loss\n",
    "macOS": "PING a (192.0.2.1): 56 data bytes\n64 bytes from 192.0.2.1: icmp_seq=0 ttl=54 time=1.250 ms\n"
    "ping: sendto: No route to host\n92 bytes from r (192.0.2.9): Destination Host Unreachable\n"
    "Vr HL TOS  Len   ID Flg  off TTL Pro  cks      Src      Dst\n"
    " 4  5  00 5400 567b   0 0000  3f  01 a024 192.0.2.7  192.0.2.1\n\nRequest timeout for icmp_seq 1\n",
    "macOS IPv6": "PING6(56=40+8+8 bytes) 2001:db8::7 --> 2001:db8::10:20:30\n"
    "16 bytes from 2001:db8::10:20:30, icmp_seq=0 hlim=57 time=1.250 ms\n"
    "\n--- a ping6 statistics ---\n2 packets transmitted, 1 packets received, 50.0% packet loss\n",
    "Linux IPv6": "PING a(a (2001:db8::1)) from 2001:db8::7 eth0: 56 data bytes\n"
    "64 bytes from a (2001:db8::1): icmp_seq=1 ttl=57 time=1.25 ms\n" + summary(2, 1),
    "fping": "a : [0], 64 bytes, 1.25 ms (1.25 avg, 0% loss)\na : [1], timed out (1.25 avg, 50% loss)\n",
    "old fping": "a : [0], 84 bytes, 1.25 ms (1.25 avg, 0% loss)\na : duplicate for [0], 84 bytes, 4.5 ms\n"
    "\na : xmt/rcv/%loss = 2/1/50%, min/avg/max = 1.25/1.25/1.25\n",
    "fping -C": "::1 : [0], 64 bytes, 1.25 ms (1.25 avg, 0% loss)\n\n::1 : 1.25 -\n",
    "fping -C -q": "192.0.2.1 : 1.25 -\n",
}


@pytest.mark.parametrize("log", DIALECTS.values(), ids=DIALECTS)
def test_dialects(log):
    series = read(log)
    assert (values(series), series.kind, series.stamped) == ([1.25, None], "delay", False)


WINDOWS = {
    "ascii": "Pinging a [192.0.2.1] with 32 bytes of data:|Reply from 192.0.2.1: bytes=32 time{}ms TTL=57|"
    "Request timed out.|Reply from 192.0.2.9: Destination host unreachable.|Ping statistics for 192.0.2.1:|"
    "Packets: Sent = 4, Received = 3, Lost = 1 (25% loss),|Minimum = 0ms, Maximum = 14ms, Average = 7ms",
    "cp850": "Envoi d'une requête 'ping' sur a [192.0.2.1] avec 32 octets de données\xa0:|"
    "Réponse de 192.0.2.1\xa0: octets=32 temps{} ms TTL=57|Délai d'attente de la demande dépassé.|"
    "Réponse de 192.0.2.9\xa0: Impossible de joindre l'hôte de destination.|Statistiques Ping pour 192.0.2.1:|"
    "Paquets\xa0: envoyés = 4, reçus = 3, perdus = 1 (perte 25%),|Minimum = 0ms, Maximum = 14ms, Moyenne = 7ms",
    "cp437": "Ping wird ausgeführt für a [2001:db8::1] mit 32 Bytes Daten:|Antwort von 2001:db8::1: Zeit{}ms|"
    "Zeitüberschreitung der Anforderung.|PING: Fehler bei der Übertragung. Allgemeiner Fehler.|"
    "Ping-Statistik für 2001:db8::1:|Pakete: Gesendet = 4, Empfangen = 2, Verloren = 2|(50% Verlust),",
    "cp866": "Обмен пакетами с a [192.0.2.1] с 32 байтами данных:|Ответ от 192.0.2.1: число байт=32 время{}мс TTL=57|"
    "Превышен интервал ожидания для запроса.|Ответ от 192.0.2.9: Заданный узел недоступен.|"
    "Статистика Ping для 192.0.2.1:|Пакетов: отправлено = 4, получено = 3, потеряно = 1|"
    "Минимальное = 0мсек, Максимальное = 14 мсек, Среднее = 7 мсек",
    "cp932": "a [192.0.2.1]に ping を送信しています 32 バイトのデータ:|"
    "192.0.2.1 からの応答: バイト数 =32 時間 {}ms TTL=57|"
    "要求がタイムアウトしました。|192.0.2.9 からの応答: 宛先ホストに到達できません。|192.0.2.1 の ping 統計:|"
    "パケット数: 送信 = 4、受信 = 3、損失 = 1 (25% の損失)、|最小 = 0ms、最大 = 14ms、平均 = 7ms",
    "gbk": "正在 Ping a [192.0.2.1] 具有 32 字节的数据:|来自 192.0.2.1 的回复: 字节=32 时间{}ms TTL=57|请求超时。|"
    "来自 192.0.2.9 的回复: 无法访问目标主机。|192.0.2.1 的 Ping 统计信息:|"
    "数据包: 已发送 = 4，已接收 = 3，丢失 = 1 (25% 丢失)，|最短 = 0ms，最长 = 14ms，平均 = 7ms",
    "cp949": "Ping a [192.0.2.1] 32바이트 데이터 사용:|192.0.2.1의 응답: 바이트=32 시간{}ms TTL=57|"
    "요청 시간이 만료되었습니다.|"
    "192.0.2.9의 응답: 대상 호스트에 연결할 수 없습니다.|192.0.2.1에 대한 Ping 통계:|"
    "패킷: 보냄 = 4, 받음 = 3, 손실 = 1 (25% 손실),|최소 = 0ms, 최대 = 14ms, 평균 = 7ms",
}


@pytest.mark.parametrize("page", WINDOWS)
@pytest.mark.parametrize("saved", ["code page", "utf-8", "utf-16", "garbled"])
@pytest.mark.parametrize("finished", [True, False])
def test_windows(page, saved, finished):
    header, answer, timeout, error, title, *counts = WINDOWS[page].split("|")
    lines = ["", header, timeout, answer.format("=14"), answer.format("<1"), error]
    log = "\r\n".join(lines + ["", title, *(f"    {line}" for line in counts), "Control-C"] * finished) + "\r\n"
    if saved == "garbled":
        data = log.encode(page).decode("cp1252", "replace").encode("utf-16")
    else:
        data = log.encode(page if saved == "code page" else saved)
    series = read(data)
    assert (values(series), series.name) == ([None, 14, 0.5, None], "a")
    assert noted(series, "<1 ms")


def test_a_remark_in_an_english_windows_log_is_no_loss():
    answer = "Reply from 192.0.2.1: bytes=32 time=3ms TTL=57\n"
    assert values(read(answer + "Restarted the router.\n" + answer)) == [3, 3]


@pytest.mark.parametrize(
    "prefix",
    [
        "[176722560{}.000000] ",
        "176722560{} ",
        "2026-01-01 00:00:0{} ",
        "2026-01-01T01:00:0{}+01:00: ",
        "[2026-01-01 00:00:0{}] - ",
        "2026-01-01 00:00:0{},",
        "2026-01-01 00:00:0{} - ",
        "Thu Jan  1 00:00:0{} UTC 2026: ",
        "Thu Jan  1 00:00:0{} 2026 ",
        "Thu 01 Jan 2026 01:00:0{} AM CET: ",
        "Do 1. Jan 01:00:0{} CET 2026: ",
        "Jan 01 00:00:0{} ",
        "1/1/2026 12:00:0{} AM - ",
        "01.01.2026  0:00:0{},00 ",
        "20260101-00000{} ",
    ],
)
def test_prefixes_stamp_replies_and_the_losses_between(prefix):
    series = read(HEADER + "".join(prefix.format(2 * seq) + reply(seq) for seq in (1, 2, 4)) + summary(5, 3))
    assert (seconds(series), series.interval, series.stamped) == ([2, 4, 6, 8, 10], 2, True)
    assert values(series) == [1, 2, None, 4, None]


def test_a_date_above_each_run_stamps_it():
    runs = [HEADER + replies(1, 2), HEADER + summary(1, 0), HEADER + reply(2)]
    log = "".join(f"Thu Jan  1 00:0{minute}:00 UTC 2026\n{run}" for minute, run in enumerate(runs))
    series = read(log)
    assert (values(series), seconds(series)) == ([1, 2, None, None, 2], [0, 1, 60, 120, 121])


def test_a_late_reply_keeps_its_place():
    lines = [(0, reply(1, 10)), (2, reply(3, 10)), (2.5, reply(2, 1500)), (3, reply(4, 10))]
    series = read("".join(f"[{START + at:.6f}] {line}" for at, line in lines))
    assert (values(series), seconds(series)) == ([10, 1500, 10, 10], [0, 1, 2, 3])


def test_stamps_show_a_long_outage_across_a_wrap():
    log = "".join(f"[{START + probe}.0] {reply(probe % 65536, 5)}" for probe in (59_998, 59_999, 60_000, 70_000))
    assert np.isnan(read(log).values).sum() == 9999


def test_made_up_times_end_with_the_file():
    series = read(replies(1, 3), interval=0.2)
    assert (series.times - END).tolist() == [-400_000, -200_000, 0]
    assert noted(series, "200ms apart")


def test_hosts_are_never_mixed():
    other = HEADER.replace("example.net", "web").replace("2.1", "2.2")
    in_turn = HEADER + replies(1, 2) + other + reply(1, 50, "192.0.2.2") + reply(3, 60, "192.0.2.2")
    at_once = HEADER + other + reply(1) + reply(1, 50, "192.0.2.2") + reply(2) + reply(3, 60, "192.0.2.2")
    for log in in_turn, at_once:
        with pytest.raises(UsageError, match=r"--host: 'example\.net', 'web'"):
            read(log)
        assert values(read(log, host="WEB")) == values(read(log, host="192.0.2.2")) == [50, None, 60]
        assert values(read(log, host="example.net")) == [1, 2]


def test_a_name_that_changes_address_is_one_host():
    assert values(read(HEADER + reply(1) + (HEADER + reply(1)).replace("2.1", "2.2"))) == [1, 1]


def test_fping_with_several_hosts():
    log = "".join(
        f"[{START + seq}.00000] {host:<10} : [{seq}], 64 bytes, {rtt} ms (1.0 avg, 0% loss)\n"
        for seq in range(2)
        for host, rtt in (("a", 1.5), ("192.0.2.10", 2.5))
    )
    series = read(log, host="192.0.2.10")
    assert (values(series), seconds(series)) == ([2.5, 2.5], [0, 1])
    assert values(read("a  : 1.0 - 3.0\nbb : - - 6.0\na  : 4.0\n", host="a")) == [1, None, 3, 4]


def test_quiet_output_is_not_read_as_losses():
    with pytest.raises(DelaycastError, match="without -q"):
        read(HEADER + summary(10, 10))
    with pytest.raises(DelaycastError, match="without -q"):
        read(HEADER + summary(10, 9))


def test_a_summary_cannot_ask_for_endless_memory():
    with pytest.raises(DelaycastError, match="the limit is"):
        read(HEADER + reply(1) + summary(900_000_000, 1))


def test_a_ping_log_is_not_traffic():
    with pytest.raises(UsageError, match="ping log"):
        read(replies(1, 2), kind="traffic")
