"""One message to one real receiver."""

import base64
from zoneinfo import ZoneInfo

import pytest
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.slack import NotifySlack

from delaycast.config import Notify
from delaycast.incidents.incident import Incident, Member
from delaycast.records import SECOND
from delaycast.series import DELAY, Series
from delaycast.sinks.interface import UndeliveredError
from delaycast.sinks.notify.apprise_process import deliver
from delaycast.sinks.notify.destination import configured
from delaycast.sinks.notify.message import Notice, compose
from tests.rig.daemon import Daemon
from tests.rig.receivers import Hooks, Mailbox, free_port, self_signed

NAME = "é <!channel> @everyone *b* [x](http://e.test) <b>&"
START = 1_799_028_725 * SECOND


def message(*names, end=None, closing=None):
    members = tuple(Member(Series(DELAY, name, "", 1, {}, {}), "down", START, end, closing) for name in names)
    notice = Notice.of(Incident("a", "down", START, end, f"{names[0]} does not answer.", members))
    return compose([notice], "office", ZoneInfo("Europe/Berlin"), START + 45 * SECOND)


def send(url, what=None, **settings):
    configured([Notify(url=url, **settings)])[0].send(what or message(NAME))


def test_a_person_reads_what_since_when_how_long_and_from_where():
    opened, closed = message("web"), message("web", "db", end=START + 252 * SECOND)
    assert opened.title == "web is down"
    assert opened.body == "web does not answer.\nSince 03:12:05 CET, Mon 4 Jan 2027 (45 s so far)\nSeen from office"
    assert closed.title == "Ended: 2 hosts were down for 4 min 12 s"
    assert "Began 03:12:05 CET, Mon 4 Jan 2027\nEnded 03:16:17 CET" in closed.body
    assert (opened.severity, closed.severity) == ("failure", "success")
    removed = message("web", end=START + SECOND, closing="removed")
    assert (removed.title, removed.severity) == ("Closed: web was down for at least 1 s", "info")


def test_a_webhook_gets_the_incident_with_the_login_and_query_of_its_url(hooks):
    send(hooks.url("/hook?key=1").replace("//", "//me:p%40ss@"))
    (post,) = hooks.posts
    assert (post.path, post.headers["Content-Type"]) == ("/hook?key=1", "application/json")
    assert base64.b64decode(post.headers["authorization"].split()[1]) == b"me:p@ss"
    assert post.json == {
        "id": "a",
        "kind": "down",
        "targets": [NAME],
        "start": "2027-01-04T02:12:05.000Z",
        "end": None,
        "summary": f"{NAME} does not answer.",
        "state": "opened",
        "probe": "office",
    }


def test_a_webhook_that_finds_a_message_too_large_gets_a_shorter_one(hooks):
    hooks.largest = 10_000
    send(hooks.url("/hook"), message(*(f"host-{number}" for number in range(10_000))))
    assert [(len(got["targets"]), got["truncated"]) for got in hooks.got("/hook")] == [(100, True)]


@pytest.mark.parametrize("scheme", ["http", "json"])
@pytest.mark.parametrize(("answer", "said"), [(307, "redirects are not followed"), (404, "404"), ("drip", "in time")])
def test_a_failure_is_explained_without_the_url(hooks, scheme, answer, said):
    hooks.answers["/s3cret"] = answer
    with pytest.raises(UndeliveredError, match=said) as raised:
        send(hooks.url("/s3cret", scheme), timeout=1 if answer == "drip" else 30)
    assert "s3cret" not in str(raised.value)
    assert not hooks.posts


@pytest.mark.parametrize("scheme", ["https", "jsons", "mailtos"])
def test_certificates_are_verified(tmp_path, scheme):
    context, ca_file = self_signed(tmp_path)
    with Hooks(context) as hooks, Mailbox(tls_context=context) as mailbox:
        url = mailbox.url(scheme=scheme) if scheme == "mailtos" else hooks.url("/hook", scheme)
        with pytest.raises(UndeliveredError, match="not trusted"):
            send(url)
        with pytest.raises(UndeliveredError, match="no PEM certificate"):
            send(url, ca_file=tmp_path / "key.pem")
        send(url, ca_file=ca_file)
        assert len(hooks.posts + mailbox.mails) == 1


def test_names_stay_text_in_mail():
    with Mailbox() as mailbox:
        send(mailbox.url(), message(f"{NAME}\r\nBcc: x"))
        send(mailbox.url() + "&format=html")
    plain, html = mailbox.mails
    assert (plain["Subject"], plain["Bcc"]) == (f"{NAME}\\r\\nBcc: x is down", None)
    assert NAME in plain.get_content()
    assert "&lt;b&gt;&amp;" in html.get_body(("html",)).get_content()


def test_names_stay_text_in_chats(hooks, monkeypatch):
    # These two have fixed addresses, which only a call in this process can replace.
    monkeypatch.setattr(NotifySlack, "webhook_url", hooks.url("/slack"))
    monkeypatch.setattr(NotifyDiscord, "notify_url", hooks.url("/discord"))
    chats = ["slack://T1/B2/C3", "slack://T1/B2/C3?format=markdown", "discord://12345/abcdef", hooks.url("/t", "mmost")]
    assert not any(deliver(url, message(NAME)[1:]) for url in [*chats, hooks.url("/topic", "ntfy")])
    *posts, ntfy = (post.json for post in hooks.posts)
    for post in posts:
        assert "everyone" in (text := str(post))
        assert not [active for active in ("<!channel", "@everyone", "](", "http://e", "<b>") if active in text]
    assert "\\*b\\*" in posts[2]["content"]
    assert "\\*b\\*" in posts[3]["text"]
    assert ntfy["title"] == f"{NAME} is down"


def test_check_validates_and_with_notify_sends_a_test(hooks, tmp_path):
    daemon, hooks.answers["/s3cret"] = Daemon(tmp_path), 403
    (tmp_path / "url").write_text(f"{hooks.url('/good')}\r\n")
    with Mailbox() as mailbox:
        daemon.configure(
            notify=[
                {"url_file": "url", "labels": {"site": "mars"}},
                {"url": mailbox.url(), "name": "mail"},
                {"url": hooks.url("/s3cret")},
                {"url": f"json://me:s3cret@127.0.0.1:{free_port()}/s3cret"},
                {"url": "slak://s3cret"},
            ]
        )
        outcomes = []
        for flags in ((), ("--notify",)):
            assert not hooks.posts + hooks.refused + mailbox.mails
            done = daemon.command("check", *flags)
            assert done.returncode == 1
            assert "s3cret" not in done.stdout + done.stderr
            assert "no target has the label site=mars" in done.stdout
            outcomes.append([line.split()[0] for line in done.stdout.splitlines() if "notifications to" in line])
    assert outcomes == [["ok", "ok", "ok", "ok", "FAIL"], ["ok", "ok", "FAIL", "FAIL", "FAIL"]]
    assert [got["state"] for got in hooks.got("/good")] == ["test"]
    assert [mail["Subject"] for mail in mailbox.mails] == ["Test from delaycast"]
