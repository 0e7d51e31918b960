import time

import pytest

from memory.logs.privacy import redact, redact_json
from tests.memory.logs.homes import user

KEY = "ghp_" + "a1B2" * 9


@pytest.mark.parametrize(
    ("text", "secret", "kind"),
    [
        ("use {} for it", KEY, "token"),
        ("use {}", "sbp_" + "a1" * 20, "token"),
        ("use {}", "sb_secret_" + "a1" * 12, "token"),
        ("postgres://ann:{}@db.example.com/shop", "s3cret", "secret"),
        ("https://discord.com/api/webhooks/{}", "123/" + "aB" * 20, "secret"),
        ("ask <{}>.", "ann.lee+x@mail.example.co.uk", "email"),
        ("it is at {}:8080.", "203.0.113.7", "ip"),
        ("it is at {}.", "10.0.0.1", "ip"),
        ("call {}, or not", "+1 (415) 555-0171", "phone"),
        ("call {}.", "020 7946 0958", "phone"),
        ("call {}", "06.12.34.56.78", "phone"),
        ("call {}", "(02) 5550 1234", "phone"),
        ("My password is {}.", "swordfish", "secret"),
        ("the password for the staging db is {} ok", "hunter2!", "secret"),
        ("log in with password {}", "hunter22", "secret"),
        ("set the passphrase to '{}'", "correct horse", "secret"),
        ("the PIN is {}", "4711", "secret"),
        ("API key: {}", "abcd1234efgh5678", "secret"),
        ("the token is {}.", "9f8e7d6c5b4a39281706", "secret"),
        ("user: ann\npassword: {}\n", "swordfish", "secret"),
        ("**Password:** {}", "hunter22", "secret"),
        ("the password is:\n{}", "hunter22", "secret"),
        ("the password should be \u201c{}\u201d", "correct horse", "secret"),
        ("my password is {} ok", "P@ss(w0rd)1", "secret"),
        ("if ip == {}", "203.0.113.7", "ip"),
        ("call {}", "0151/23456789", "phone"),
        ("邮箱是{}请发", "ann@example.com", "email"),
        ("密钥{}", "sbp_" + "a1" * 20, "token"),
    ],
)
def test_a_secret_gives_way_to_a_mark_once(text, secret, kind):
    redacted = text.format(f"[REDACTED:{kind}]")

    assert redact(text.format(secret)) == redacted
    assert redact(redacted) == redacted


@pytest.mark.parametrize(
    "text",
    [
        "version 1.2.3.4, v10.0.0.1, lib==4.5.1.48, 1.2.3.4.5, 120.0.6099.109 and react@18.2.0",
        "on 2026-03-09 09:00:07 +0200, 01-02-2026 10:00 or 09.03.2026 1400",
        "127.0.0.1:8789, 0.0.0.0 and 255.255.255.0",
        "git@github.com:a/b.git and logo@2x.png",
        "0.123456789, +37.7749295, 0 1 2 3 4 5 6 7 8 9, 1 000 000 000 000",
        "01234567-0123-4567-8901-012345678901 and migration 0001_initial",
        "the password is wrong, my password is expired, is my password correct?",
        "the password reset flow; the password is argon2 hashed; pin to 2024",
        "pwd is /home/ann/app2, the password is 8-64 long, password min-length=12",
        'set the password to `null`; if the password is "" say "no"; password = args[0]',
        "password: required\npassword: String\npassword:\n  type: text",
        "the token is RS256-signed, and my password is plaintext",
        "chmod 0755 0644 0600 at 09.30-10.45 11.00; W@x.reshape(3) in section 3.2.1.4",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "piece", ["a", "a@", "a.", "0", "0 ", "1.", "password ", "pwd is '", "sbp_", "token: 1a"]
)
def test_the_time_grows_in_step_with_the_text(piece):
    started = time.process_time()
    redact("@ " + piece * (100_000 // len(piece)))

    assert time.process_time() - started < 2


def test_a_flag_names_the_secret_in_the_next_word():
    words = ["login", "--password", "swordfish", "--user", "ann", 3]

    assert redact_json(words) == [*words[:2], "[REDACTED:secret]", *words[3:]]


def test_a_mark_does_not_depend_on_the_variables_of_the_process(logs):
    logs.claude("s", user(f"use {KEY}"), user("use 7f3a9c1e5b"))

    texts = logs.texts(GITHUB_TOKEN=KEY, DB_PASSWORD="7f3a9c1e5b")

    assert texts == ["use [REDACTED:token]", "use [REDACTED:secret]"]
    assert logs.texts()[0] == texts[0]
