"""Generated histories of all five agents, with routines planted among noise."""
# ruff: noqa: E501 - a routine is easier to see on one line

import random
import re
import sysconfig
from functools import cache
from pathlib import Path

from tests.benchmarks import host_logs
from tests.benchmarks.host_logs import HOSTS, Call

PROJECTS = ["/home/dev/shop", "/home/dev/billing", "/home/dev/site"]
# Each routine belongs to one project, in turn. `<name>` is a value.
TUNED = [
    ["sqlite3 data/shop.db \"SELECT sku, sum(amount) FROM sales WHERE region = '<region>' GROUP BY sku ORDER BY 2 DESC\""],
    ["git tag -a v<version> -m 'Release <version>'", "git push origin v<version>", "gh release create v<version> --generate-notes"],
    ["gh pr view <number> --json title,body,files", "gh pr checks <number>", "gh pr diff <number> --name-only"],
    ["python scripts/export_orders.py --month <month> --out exports/orders-<month>.csv", "gzip -k exports/orders-<month>.csv"],
    ["kubectl get pods -n <stage> -l app=billing", "kubectl logs -n <stage> deploy/billing --tail=200"],
    ["docker build -t registry.example/site:<version> .", "docker push registry.example/site:<version>", "helm upgrade site charts/site --set image.tag=<version>"],
    ["curl -s http://localhost:8000/api/orders/<number> -H 'Accept: application/json' | jq '{status, total, customer: .customer.name}'"],
    ["python manage.py makemigrations <word>", "python manage.py migrate <word>"],
    ["git fetch origin", "git switch -c fix/<word> origin/main", "npm ci"],
    ["docker compose down -v", "docker compose up -d db", "python scripts/seed.py --rows <number>"],
    ["psql -d billing -c \"SELECT id, total, due FROM invoices WHERE customer_id = <number> AND paid = false ORDER BY due\""],
    ["cd web && npm run build", "rsync -a web/dist/ deploy/<stage>/"],
]  # fmt: skip
# Written beside the first set, and not run until the rules were settled.
HELD_OUT = [
    ["terraform workspace select <stage>", "terraform plan -var-file=envs/<stage>.tfvars -out=<stage>.plan"],
    ["pg_dump -d billing -t invoices -f backups/invoices_<date>.sql", "sha256sum backups/invoices_<date>.sql", "aws s3 cp backups/invoices_<date>.sql s3://backups/billing/"],
    ["grep ' 500 ' logs/access-<date>.log | awk '{print $7}' | sort | uniq -c | sort -rn | head -20"],
    ["gh issue view <number> --comments", "gh issue edit <number> --add-label triaged"],
    ["cargo build --release --features <word>", "./target/release/ledger --check fixtures/<word>.toml"],
    ["npx playwright test e2e/<word>.spec.ts --project=chromium", "node scripts/compare-shots.js --suite <word>"],
    ["redis-cli -n 2 hgetall cart:<number>", "redis-cli -n 2 ttl cart:<number>"],
    ["curl -s -X POST http://localhost:9000/v1/refunds -H 'Content-Type: application/json' -d '{\"invoice\": <number>, \"reason\": \"<word>\", \"notify\": true}'"],
    ["xgettext -o locale/site.pot src/pages.py", "msgmerge -U locale/<region>.po locale/site.pot", "msgfmt locale/<region>.po -o locale/<region>.mo"],
    ["git log --since=<date> --no-merges --format='%an' -- src/ | sort | uniq -c | sort -rn"],
    ["uv run alembic upgrade head", "uv run python tools/reconcile.py --month <month>", "jq .totals reports/reconcile-<month>.json"],
    ["systemctl --user restart site-<stage>", "journalctl --user -u site-<stage> -n 50 --no-pager"],
]  # fmt: skip
_LOOKS = [
    *("ls", "ls -la src/<word>", "pwd", "git status", "git status --short", "git diff"),
    *("git diff src/<word>.py", "git log --oneline -5", "cat src/<word>.py", "wc -l src/<word>.py"),
    *("grep -rn '<word>' src | head -20", "rg -n <word> src", "find . -name '*<word>*'"),
    *("sed -n '<number>,<number>p' src/<word>.py", "ls src && cat README.md"),
]
_JUNK = [
    *("pytest -q", "pytest tests/test_<word>.py -q", "pytest -q -k <word>", "ruff check ."),
    *("mypy src", "npm test", "npm run lint", "make", "mkdir -p src/<word>", "rm <word>.tmp"),
    *("pip install <word>", "python -c 'import <word>; print(<word>.<other>)'", "git stash"),
    *("python scratch/<word>.py", "sed -i 's/<word>/<other>/g' src/<word>.py", "emerge status"),
    "cat > notes/<word>.md <<'EOF'\nRemember to look at <other> before the next release.\nEOF",
]
_NEAR_MISSES = [
    # It mostly fails.
    [("./scripts/smoke.sh --base-url http://localhost:8000 --retries 3 --suite <word> -v", 0.2)],
    # An edit comes between.
    [("python scripts/scaffold.py <word>", 1), None, ("python scripts/register.py <word>", 1)],
    # A failure comes between.
    [("make clean", 1), ("make all", 0), ("make doctor", 1)],
    # Only the task differs.
    [("npm run <other>", 1), ("python manage.py <word>", 1)],
]


def write(home, size, *, seed=0, routines=TUNED):
    """At least `size` calls under `home`."""
    dice, written, number = random.Random(seed), 0, 0
    # Some routines are several times as common as others.
    weights = [dice.uniform(1, 4) for _ in routines]
    while written < size:
        project = dice.randrange(len(PROJECTS))
        own = slice(project, None, len(PROJECTS))
        calls, length = [], min(dice.randint(30, 220), size - written)
        while len(calls) < length:
            calls += _episode(dice, dice.choices(routines[own], weights[own])[0])
        calls = [call._replace(output=_output(dice)) for call in calls]
        host_logs.write(home, HOSTS[number % len(HOSTS)], number, PROJECTS[project], calls)
        written, number = written + len(calls), number + 1


def index_of(routine, routines):
    """Of the planted one whose calls, no more and no fewer, are this one's examples."""
    for index, lines in enumerate(routines):
        pattern = re.sub(r"<\w+>", r"[\\w.-]+", re.escape("\n".join(lines)))
        if all(re.fullmatch(pattern, "\n".join(e.calls)) for e in routine.examples):
            return index
    return None


def _episode(dice, routine):
    values, chance = _Values(dice), dice.random()
    edit = Call(values.fill("src/<word>.py"), "edit")
    if chance < 0.05:
        for line in routine:
            yield Call(values.fill(line), ok=(ok := dice.random() < 0.95))
            if not ok or dice.random() < 0.05:
                return
            while dice.random() < 0.3:
                yield _look(dice)
    elif chance < 0.08:
        for step in dice.choice(_NEAR_MISSES):
            yield Call(values.fill(step[0]), ok=dice.random() < step[1]) if step else edit
    elif chance < 0.09:
        # A habit that nobody planted, in several spellings.
        yield Call(values.fill(dice.choice(["git add -A", "git add .", "git add src/<word>.py"])))
        yield Call(values.fill("git commit -m 'Mend <word>, and test <other>'"))
    elif chance < 0.1:
        # One step of a routine, by itself.
        yield Call(values.fill(dice.choice(routine)))
    elif chance < 0.3:
        yield Call(values.fill(dice.choice(_JUNK)), ok=dice.random() < 0.8)
    else:
        yield edit if chance < 0.5 else _look(dice)


def _look(dice):
    kind = dice.choice(["read", "read", "search", "shell", "shell"])
    text = dice.choice(_LOOKS) if kind == "shell" else "src/<word>.py"
    return Call(_Values(dice).fill(text), kind, dice.random() < 0.97)


class _Values(dict):
    def __init__(self, dice):
        self.dice = dice

    def fill(self, line):
        return re.sub(r"<(\w+)>", lambda name: self[name[1]], line)

    def __missing__(self, name):
        pick, between = self.dice.choice, self.dice.randint
        self[name] = {
            "region": lambda: pick(["east", "west", "north", "south"]),
            "stage": lambda: pick(["staging", "prod", "qa"]),
            "version": lambda: f"{between(1, 3)}.{between(0, 20)}.{between(0, 9)}",
            "number": lambda: str(between(1, 4000)),
            "month": lambda: f"2025-{between(1, 12):02}",
            "date": lambda: f"2025-{between(1, 12):02}-{between(1, 28):02}",
        }.get(name, lambda: pick(_library()[1]))()
        return self[name]


def _output(dice):
    source, length = _library()[0], min(int(dice.lognormvariate(6.75, 1.2)), 30_000)
    start = dice.randrange(len(source) - length)
    return source[start : start + length]


@cache
def _library():
    """Source code for tools to print, and its words for names."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-c]*.py"))
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    return source, sorted(set(re.findall(r"\b[a-z]{5,12}\b", source)))
