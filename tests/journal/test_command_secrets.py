"""Passwords that a program takes after an option which does not say so."""

import ast

import pytest

from journal.redaction import MARK, redact, redact_json
from tests.journal.test_redaction import python

COMMANDS = r"""
redis-cli -h cache -a § get jobs
valkey-cli AUTH §
sshpass -p § ssh -p 2222 web
sshpass -p§ scp a web:
mysql -h db -P3306 -uroot -p§ shop
mysql -p§
mysqldump -uroot -p§ --all-databases > all.sql
/usr/bin/mariadb-dump -p'§' shop
docker login -u ci -p § registry.example
helm registry login -p "§" registry.example
echo § | docker login -u ci --password-stdin
printf '%s' '§' | sudo -S true
mongosh -u app --password § shop
sqlcmd -U app -P § -i a.sql
unzip -P § a.zip
ldapsearch -D cn=app -w § uid=ann
openssl pkcs12 -passin pass:§ -in a.p12
keytool -list -storepass §
sqlplus -S app/§
smbclient //files/shop -U app%§
http -a admin:§ localhost:8000
curl -su admin:§ localhost:8000
curl -b 'sid=§' localhost:8000
cd app && redis-cli -a § ping; redis-cli -a § dbsize
""".strip().splitlines()
CODE = r"""
run("redis-cli -a § get jobs", shell=True)
run(f"sshpass -p '§' ssh {host}", shell=True)
run(["redis-cli", "-h", host, "-a", "§", "ping"])
run(["sshpass", "-p", "§", "ssh", "-p", "2222", host])
run(['mysql', '-u', user, '-p§'])
run(["docker", "login", "-p", "§"])
line = "redis-cli -a \"§\" ping"
""".strip().splitlines()
ORDINARY = r"""
redis-cli -a "$PHRASE" ping
redis-cli -a $phrase ping; ls -a docs
sshpass -p {{ __env.PHRASE }} ssh web
sshpass -f phrase.txt ssh -p 2222 web
mysql -P3306 -u root -p shop
docker run --name mongo -p 27017:27017 mongo
docker login -u ci && mkdir -p out
gzip -P x; zip -r out.zip src
echo "$PHRASE" | docker login --password-stdin
echo done | sudo -u app tee log
curl -u "$USER:$PHRASE" -b cookies.txt localhost
run(f"redis-cli -a {phrase} ping")
run("sshpass -p " + phrase + " ssh web")
run("mysql -p%s shop" % phrase)
run(["redis-cli", "-a", phrase, "ping"])
run(["mysql", "-p", "shop"])
rows = dict(zip (names, row -Price))
""".strip().splitlines()


@pytest.mark.parametrize("text", [*COMMANDS, *CODE, "redis-cli \\\n  -a § ping"])
def test_a_password_goes_and_the_rest_of_the_command_stays(text):
    for password in ("plum", "Pl4m.tree_9"):
        redacted = redact(text.replace("§", password))

        assert MARK.sub("§", redacted) == text
        assert redact(redacted) == redacted
        assert text not in CODE or ast.parse(redacted)


@pytest.mark.parametrize("text", ORDINARY)
def test_a_port_a_variable_or_another_programs_option_stays(text):
    assert redact(text) == text


def test_a_flood_of_near_misses_does_not_stall_it():
    units = ["zip ", "mysql -", "sshpass -v ", "echo a | sudo -", "redis-cli -a '", "a -b\n"]
    code = f"for unit in {units!r}: print(bool(redact(unit * (2**19 // len(unit)))))"

    assert python(code).split() == ["True"] * len(units)


def test_a_password_in_a_run_is_not_stored(agent):
    agent.exec("line = 'sshpass -p quince-orchard ssh web'", agent.signature("read.line"))

    assert b"quince-orchard" not in agent.daemon.stored()


@pytest.mark.parametrize(
    ("words", "stored"),
    [
        (["redis-cli", "-a", "hunter2é", "ping"], ["redis-cli", "-a", "[REDACTED:secret]", "ping"]),
        (["mysql", "-phunter2", "shop"], ["mysql", "-p[REDACTED:secret]", "shop"]),
        (["ls", "-a", "docs"], ["ls", "-a", "docs"]),
    ],
)
def test_a_password_among_a_commands_words_in_json_is_redacted(words, stored):
    assert redact_json({"argv": words}) == {"argv": stored}
