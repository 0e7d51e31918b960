import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines.effects import change_in_argv, change_in_shell

READS = r"""
ls -la | grep -v '^d' | sort -k5 -n | head -3
cat a.txt 2>/dev/null || echo "rm -rf is only text; > here" >&2
LC_ALL=C /usr/bin/sort -to data.csv 2>&1 | uniq -c
cd repo && git -C . --no-pager log --oneline -5 # then; rm x
echo "$(git rev-parse HEAD) `date +%s` $((1 > 2)) ${HOME:-/}"
for f in *.csv; do wc -l < "$f"; done
if [ -f x ]; then cat x; else echo no; fi
case $1 in a|b) echo one;; (*) echo other;; esac
diff <(sort a) <(sort b)
sh -c 'ls | wc -l'
env TZ=UTC timeout 5 date -Iseconds
command -v rm
find . -name '*.py' -exec grep -l TODO {} + | xargs -n 1 wc -l
sed -n '1,5p;/^w /{s/a/w/g;p}' file
awk -F, '$3 > 10 && /a|b/ { print $1, ($2 > 1), "a > b" }' file
curl -fsS -H 'Accept: x' -o /dev/null -w '%{http_code}' http://127.0.0.1/
curl -G --data-urlencode q=a -X GET http://127.0.0.1/
wget -qO- http://127.0.0.1/
sqlite3 -json -separator , shop.db '.headers on' 'select * from orders'
sqlite3 :memory: 'create table t(a)'
psql -At -c 'select 1' shop
git branch -a --sort=-committerdate
git branch --contains abc
git tag -l 'v*'
git config user.name
git remote -v
git stash list
docker ps --format '{{.Names}}'
kubectl -n web get pods
tar tzf a.tgz
"""
CHANGES = r"""
rm x => it runs `rm`, which is not known to be read-only
./ls => `./ls`
$TOOL x => cannot be seen
echo a > out => redirects
echo a 2>>log => redirects
{ ls; } >out => redirects
ls; touch x => `touch`
ls & mv a b => `mv`
echo "$(rm x)" => `rm`
echo `rm x` => `rm`
echo ${a:-$(rm x)} => `rm`
X=$(rm x) ls => `rm`
case a in a) rm x;; esac => `rm`
for f in a; do rm $f; done => `rm`
bash -lc 'ls; rm x' => `rm`
sh script.sh => `sh`
env A=1 nice -n 5 rm x => `rm`
ls | xargs rm => `rm`
ls | tee out => `tee`
find . -delete => -delete
find . -exec rm {} \; => `rm`
sed -ni s/a/b/ f => -i
sed 's/a/b/w out' f => script
sort -ro out f => -o
uniq in out => `uniq`
awk '{ print $1 > "out" }' f => redirection
awk 'BEGIN { system("x") }' => another program
curl -sXPOST http://127.0.0.1/ => POST
curl --data=a http://127.0.0.1/ => --data
curl -so out http://127.0.0.1/ => -o
wget http://127.0.0.1/ => `wget`
sqlite3 shop.db 'delete from t' => DELETE
sqlite3 shop.db < script.sql => cannot be seen
sqlite3 shop.db '.import a.csv t' => .import
git -C repo commit -m x => git commit
git branch new => git branch
git branch -D old => git branch
git tag v1 => git tag
git config user.name x => git config
git config --unset user.name => git config
git remote add a b => git remote
git stash => git stash
git diff --output=x => git diff
docker rm web => `docker`
echo 'open => never closed
"""


@pytest.mark.parametrize("line", READS.strip().splitlines())
def test_a_reading_line_is_no_change(line):
    assert change_in_shell(line) == ""


@pytest.mark.parametrize("row", CHANGES.strip().splitlines())
def test_a_changing_line_says_why(row):
    line, named = row.split(" => ")
    assert named in change_in_shell(line)


def test_a_here_document_is_text_until_something_runs_it():
    assert change_in_shell("cat <<'EOF'\nrm x > y $(rm z)\nEOF\nls") == ""
    assert change_in_shell("sqlite3 db <<EOF\n.mode csv\nselect 1;\nEOF") == ""
    assert "`rm`" in change_in_shell("cat <<EOF\n$(rm z)\nEOF")
    assert "`rm`" in change_in_shell("cat <<-EOF\n\ta\n\tEOF\nrm x")
    assert "DROP" in change_in_shell("sqlite3 db <<EOF\ndrop table t;\nEOF")


def test_an_argument_list_is_not_read_as_a_shell_line():
    assert change_in_argv(["echo", "a", ">", "b;", "rm", "x"]) == ""
    assert change_in_argv([]) == ""
    assert "`rm`" in change_in_argv(["/bin/sh", "-c", "rm x"])


def test_endless_nesting_is_a_change_rather_than_a_crash():
    assert "too deeply" in change_in_shell("echo " + "$(" * 5000)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*"'\"`$(){}<>|&;\\#\n -\0", "ls", "case ", " in ", "sed "])))
def test_any_line_gets_an_answer(pieces):
    assert "\0" not in change_in_shell("".join(pieces))
