import ast
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from journal.redaction import MARK, holds_secret, redact, redact_json
from tests.daemon import PATIENCE_S, REPOSITORY

# Put together here, so that no scanner takes this file for a leak.
FILLER = "Zq7" * 12
TOKENS = [
    "AKIA" + "Z7" * 8,
    "AIza" + FILLER[:35],
    *(prefix + FILLER for prefix in ("ghp_", "github_pat_", "glpat-", "npm_", "xoxb-")),
    *(prefix + FILLER for prefix in ("sk-", "sk-proj-", "sk-ant-api03-", "sk_live_")),
    f"eyJ{FILLER}.eyJ{FILLER}.{FILLER}",
]
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))

# In these, § stands where the secret goes.
CODE_WITH_A_SECRET = r"""
password = "§"
DB_PASS: str = '§'
pwd = r"§"
SECRET_KEY = '''§'''
STRIPE_KEY = "§"
connect(host="db", passwd="§", port=5432)
config = {"apiKey": "§", "region": "east"}
os.environ["GITHUB_TOKEN"] = "§"
os.getenv("DB_PASSWORD", "§")
headers = {"Authorization": "Bearer §"}
headers = {"Authorization": "Basic §"}
headers = {"Cookie": "sessionid=§"}
get(url, auth=("shop", "§"))
smtp.login("shop", "§")
url = "postgres://shop:§@db:5432/shop"
url = "redis://:§@cache/0"
url = f"https://{host}/v1?access_token=§&region={region}"
url = "https://maps.example/v1?key=§"
dsn = "host=db password=§ dbname=shop"
dsn = "Server=db;Uid=shop;Pwd=§;"
body = "{\"password\": \"§\"}"
run("PGPASSWORD=§ psql shop")
run("curl -s -u shop:§ https://shop.example")
run("curl -H 'X-Api-Key: §' https://shop.example")
run("mysql -u shop -p§ shop")
run(["deploy", "--token", "§"])
cursor.execute("CREATE USER shop WITH PASSWORD '§'")
total = 1  # password: §
city = "İİİİ"; password = "§"
""".strip().splitlines()
TEXT_WITH_A_SECRET = [
    "DB_HOST=db\nDB_PASSWORD=§\nDB_PORT=5432\n",
    "export API_TOKEN=§",
    "database:\r\n  password: §\r\n",
    "[default]\naws_secret_access_key = §\n",
    '{"client_secret":"§"}',
    "> Authorization: token §",
    "OperationalError: cannot reach mysql://shop:§@db/shop (timed out)",
]
ORDINARY_CODE = r"""
token = row["token"]
max_tokens=100
create(max_tokens=100000, token=token1, password=password)
x=1;token=next_token()
token: Token1234 = next(stream)
if token: count123 += 1
page_token = "CiAKGjBpNDd2"
tokenizer.pad_token = "[PAD]"
frame.rename(columns={"token": "word"})
sort(key="customer_2024_revenue")
SORT_KEY = "region"
credentials = "config/service.json"
pwd = "/srv/shop"
password = os.environ["DB_PASSWORD"]
password = f"{config['password']}"
password = input("Password: "); name = "shop"
print("password:", "hidden")
print("Basic 2024-01-01 plan, token position=5")
headers = {"Authorization": f"Bearer {token}"}
headers = {"Authorization": "Bearer " + token}
columns = ["password", "email_address"]
url = f"postgres://{user}:{password}@db/shop?token={token}"
url = "postgres://%s:%s@db/shop" % (user, password)
url = "http://localhost:8000?email=shop@shop.example"
cursor.execute("select 1 from users where password = '" + given + "'")
cursor.execute("select 1 from users where password = ?", [given])
run("PGPASSWORD=$PASSWORD psql; mkdir -p reports")
page = "sk-learn-tutorial-part-1-introduction"
commit = "9fceb02d0ae598e95dc970b74767f19372d61af8"
line.startswith("-----BEGIN PRIVATE KEY-----")
""".strip().splitlines()


def python(code, **env):
    """Run code in a new process, since the environment's secrets are read only once."""
    prelude = "from journal.redaction import *\n"
    env["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    return subprocess.check_output(
        [sys.executable, "-c", prelude + code],
        cwd=REPOSITORY,
        env=env,
        text=True,
        timeout=PATIENCE_S,
    )


@pytest.mark.parametrize("text", CODE_WITH_A_SECRET + TEXT_WITH_A_SECRET)
def test_a_secret_goes_and_nothing_around_it_changes(text):
    assert redact(text.replace("§", FILLER)) == text.replace("§", "[REDACTED:secret]")


@pytest.mark.parametrize("password", ["hunter", "p@ss$w0rd!", "$2b$12$abc", "+größe", "123456"])
def test_a_password_goes_whatever_it_is_made_of(password):
    for code in ('connect(password="§")', 'connect("mysql://shop:§@db")', 'f("pwd=§ db=shop")'):
        assert redact(code.replace("§", password)) == code.replace("§", "[REDACTED:secret]")


@pytest.mark.parametrize("token", TOKENS)
def test_a_well_known_token_goes_wherever_it_stands(token):
    for text in ("§", "Client('§')", "it was § before", r"print('one\n§')"):
        assert redact(text.replace("§", token)) == text.replace("§", "[REDACTED:token]")


@pytest.mark.parametrize(
    "code",
    [
        f'key = """{BEGIN}\n{FILLER}\n{FILLER}==\n{END}"""',
        f'key = "{BEGIN}\\n{FILLER}\\n{END}\\n"',
        f'key = ("{BEGIN}\\n"\n    "{FILLER}\\n" +\n    "{END}")',
        f'load("{BEGIN}\\n{FILLER}")',
    ],
)
def test_a_private_key_goes_however_it_is_laid_out(code):
    assert "Zq7" not in redact(code)
    ast.parse(redact(code))


@pytest.mark.parametrize("code", ORDINARY_CODE)
def test_ordinary_code_stays(code):
    assert redact(code) == code
    assert not holds_secret(code)


@given(
    st.lists(st.sampled_from(CODE_WITH_A_SECRET + ORDINARY_CODE), min_size=1, max_size=8),
    st.sampled_from([FILLER, *TOKENS]),
)
def test_redacted_code_still_parses_and_is_not_redacted_twice(lines, secret):
    code = "\n".join(lines)

    redacted = redact(code.replace("§", secret))

    ast.parse(redacted)
    assert MARK.sub("§", redacted) == code
    assert redact(redacted) == redacted
    assert holds_secret(redacted) == ("§" in code)


def test_json_loses_what_is_under_a_telling_key_and_keeps_its_shape():
    kept = {"token": "word", "max_tokens": 100, "secret": False, "rows": [[1, None]], 7: "east"}
    given = {"db": {"Password": "abc"}, "Authorization": ["abc"], "note": f"use {TOKENS[0]}"}

    assert redact_json(kept | given) == kept | {
        "db": {"Password": "[REDACTED:secret]"},
        "Authorization": ["[REDACTED:secret]"],
        "note": "use [REDACTED:token]",
    }


def test_a_secret_from_the_environment_is_marked_with_its_name():
    code = (
        f"import postgres; f('{FILLER}', 'postgresql', password='postgres', by='customer_id');"
        "password1 = 'password1'"
    )
    environment = {"SHOP_KEY": FILLER, "DB_PASSWORD": "postgres", "SORT_KEY": "customer_id"}

    printed = python(f"print(redact({code!r}))", FTP_PASS="password1", **environment)

    assert printed.replace("REDACTED:env:", "") == (
        "import postgres; f('[SHOP_KEY]', 'postgresql', password='[DB_PASSWORD]', by='customer_id')"
        ";password1 = '[FTP_PASS]'\n"
    )


def test_a_megabyte_of_near_misses_does_not_stall_it():
    """A search that went back over the text at each one would take hours, and hit the time-out."""
    units = ["-", " ", "token=", 'token="a\\', "://a:", "eyJaaaaaaaa-", "sk-", BEGIN, "curl -u "]
    code = (
        f"for unit in {units!r}: print(redact(unit * (2**20 // len(unit)) + ' {TOKENS[0]}')[-6:])"
    )

    assert python(code).split() == ["token]"] * len(units)
