"""No argument chooses what a command does, and a query that calls a writer is a write."""

import psycopg
import pytest

from pipelines.crystallizer import NoPipelineError
from tests import services
from tests.pipelines.spans.test_reasons import NAMES, bash, learn
from tests.pipelines.spans.worker import printed

SHOP = """
create table refunds (who text);
create function refund(who text) returns bigint language sql
as 'insert into refunds values (who); select count(*) from refunds'
"""
CHOICES = r"""
sqlite3 -csv shop.db "<>"
sqlite3 shop.db <>
sqlite3 -cmd '.<>' shop.db 'select 1'
sqlite3 shop.db "PRAGMA <>"
sqlite3 shop.db "select 1; <> t"
sqlite3 shop.db 'select '\''a'\'' <>'
duckdb shop.db -c "drop table <>"
psql -d shop -Atc "show <>"
psql --command="select <>(1)"
docker exec db mysql -e "<> tables" shop
echo "<>" | psql shop
psql shop <<< "<>"
x=`psql -c "<>"`
mongosh --eval "db.orders.<>()"
jq -r '<>' report.json
sed -n <> notes.txt
npm run --silent <>
make -j 4 clean <>
python3 -u manage.py <>
python3 -m pip <> rich
uv run --with rich <> src
poetry run python <>.py
npx <> src
Rscript <>.R
git -c a.b=c stash <>
git bisect <>
docker compose -f dev.yml <> web
docker volume <> data
docker exec -it -u app web <>
docker exec web redis-cli <> jobs
kubectl -n shop rollout <> web
kubectl exec web -- <>
aws --output json s3 <>
redis-cli -h cache <> jobs
service nginx <>
ssh web <>
""".strip().splitlines()
VALUES = r"""
sqlite3 <>.db "select 1"
sqlite3 shop.db ".schema <>"
sqlite3 shop.db "pragma table_info(<>)"
sqlite3 shop.db 'select * from t where who = '\''<>'\'
psql -d <> -c "vacuum"
psql -Atc "call refund('<>', 3)"
echo "select total('<>')" | psql shop
mongosh --eval 'db.orders.find({who: "<>"})'
jq '.[] | select(.who == "<>")' report.json
jq --arg who <> '.[$who]' report.json
sed -n '/^<>,/p' sales.csv
sed -e 's/<>/x/g' sales.csv
sed -n 1p <>.csv
grep run <>.log
npm run report -- <>
make report WHO=<>
python3 -u report.py <>
python3 -m shop.report <>
uv run pytest -k <>
git --no-pager log <>
docker compose -f dev.yml logs <>
docker exec -it <> cat /etc/hosts
docker run --rm -e WHO=<> tools report
kubectl -n <> get pods
kubectl get pods <>
systemctl --user restart <>
redis-cli -n 2 get <>
ssh <> uptime
./report.sh <>
""".strip().splitlines()


def learned_from(line, values=NAMES):
    of = dict(zip(NAMES, values, strict=True))
    return learn(lambda who, n: [bash(line.replace("<>", of[who]))], lambda who, n: {"x": of[who]})


@pytest.mark.parametrize("line", [*CHOICES, "psql shop <<'EOF'\n<>\nEOF"])
def test_a_statement_a_subcommand_or_a_script_is_never_a_parameter(line):
    with pytest.raises(NoPipelineError):
        learned_from(line)


@pytest.mark.parametrize("line", [*VALUES, "psql <<'EOF'\n\\x\nselect f('<>');\nEOF"])
def test_a_value_beside_or_within_one_still_is(line):
    assert learned_from(line).metadata["steps"][0]["run"] == line.replace("<>", "{{ x }}")


def test_an_unknown_programs_word_is_a_subcommand_where_most_that_were_seen_are_verbs():
    with pytest.raises(NoPipelineError, match="chooses what is done"):
        learned_from("./accounts.sh <>", ["list", "show", "audit"])
    assert learned_from("./deploy.sh <>", ["web", "backup", "mail"])
    assert learned_from("grep -c <> log", ["start", "stop", "delete"])
    assert learned_from("git checkout <>", ["add-cart", "update-docs", "drop-ie"])


def test_a_number_in_a_statement_takes_only_numbers():
    learned = learned_from('psql -c "select refund(<>)"', ["17", "230", "4"])

    assert not learned.parameters.problems({"x": "5"})
    assert learned.parameters.problems({"x": "id"})


def test_against_a_real_database_only_a_report_is_a_read(worker, postgresql):
    url = postgresql.new_database()
    with psycopg.connect(url) as shop:
        shop.execute(SHOP)

    def teach(name, statement, values=NAMES):
        line = f'{services.postgresql_programs()}/psql {url} -XAtc "{statement}"'
        cases = [{"x": value} for value in values]
        return worker.teach(name, lambda x: worker.bash(line.replace("<>", x)), cases)

    teach("read.refund", "select refund('<>')")
    teach("read.count", "select count(*) from refunds where who = '<>'")
    whole = teach("read.any", "<>", ["select 1", "show port", "table refunds"])

    refunded, counted = worker.run("read.refund", x="dan"), worker.run("read.count", x="dan")
    assert (printed(refunded), "outcome" in refunded) == (["4"], True)
    assert (printed(counted), "outcome" in counted) == (["1"], False)
    assert "SQL outside its literals" in str(whole)
    assert not worker.run("read.any", x="drop table refunds")["ok"]
