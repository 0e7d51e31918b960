search with a regular expression:
  code: |
    import re
    from pathlib import Path
    pattern = re.compile(<<pattern!r>>)
    __result = {p.name: sum(1 for line in p.open() if pattern.search(line)) for p in sorted(Path("logs").glob("*.log"))}
  taught: {pattern: [ERROR, 'WARN\s+bob', '^2026-01', 'alice|carol', 'paid$']}
  unseen: [{pattern: '(INFO|WARN) \w+e open'}]

the tail of a file:
  code: |
    lines = open(<<path!r>>).read().splitlines()
    print("\n".join(lines[<<offset>>:]))
  taught:
    path: [logs/api.log, logs/web.log, inbox/bob.txt, orders.csv, logs/cache.log]
    offset: [-5, -10, -1, -3, -20]
  unseen: [{path: inbox/grace.txt, offset: -2}]
  refused: [{path: /etc/passwd}, {path: logs/../../x}]

a path joined from parts:
  code: |
    import hashlib, os
    service = <<service!r>>
    path = os.path.join("logs", service + ".log")
    __result = [{"service": service, "bytes": os.path.getsize(path), "sha": hashlib.sha256(open(path, "rb").read()).hexdigest()[:12]}]
  taught: {service: [api, web, worker, cache, api]}
  unseen: [{service: billing}]
  refused: [{service: ../config}]

grep in a shell pipeline:
  code: |
    import subprocess
    r = subprocess.run("grep -c '<<value>>' logs/<<name>>.log", shell=True, capture_output=True, text=True)
    print(r.stdout.strip())
  taught:
    value: [ERROR, WARN bob, INFO, alice paid, ERROR]
    name: [api, web, api, cache, worker]
  unseen: [{value: grace open, name: billing}]
  refused: [{value: "x'; touch y; '"}, {name: "api.log; touch y"}]

a loop over a list:
  code: |
    from pathlib import Path
    for name in <<names!r>>:
        text = Path(f"inbox/{name}.txt").read_text()
        print(name, len(text.split()))
  taught: {names: [[alice, bob], [carol], [dave, erin, bob], [bob, carol], [alice]]}
  unseen: [{names: [grace, frank, alice, bob]}]
  refused: [{names: [../config]}]

nothing varies:
  code: |
    import os
    __result = sorted(os.listdir("logs"))
    print(len(__result), "logs")
  taught: {}
  unseen: [{}]
  refused: [{folder: data}]

write a note:
  writes: true
  code: |
    from pathlib import Path
    slug = <<slug!r>>
    body = <<body!r>>
    path = Path("notes") / f"{slug}.md"
    path.write_text(f"# {slug}\n\n{body}\n", encoding="utf-8")
    __action = {"ok": path.exists(), "path": str(path)}
  taught:
    slug: [monday, release-plan, todo, q3-goals, ideas]
    body: [Ship it., "- one\n- two", "Call Bob's bank", "Grow {fast}", "100% done"]
  unseen: [{slug: new-year, body: "Line one\n\"Line\" two \\ ünï"}]
  refused: [{slug: ../config}]

move a file:
  writes: true
  code: |
    import shutil
    shutil.move("inbox/<<name>>.txt", "done/<<name>>.txt")
    print("archived <<name>>")
  taught: {name: [alice, bob, carol, dave, erin]}
  unseen: [{name: grace}]
  refused: [{name: ../shop}]

replace text in a file:
  writes: true
  code: |
    path = "logs/api.log"
    old, new = <<old!r>>, <<new!r>>
    with open(path) as f:
        text = f.read()
    with open(path, "w") as f:
        f.write(text.replace(old, new))
    __action = {"ok": True, "replaced": text.count(old)}
  taught:
    old: [alice, WARN, " paid", "2026-01", bob]
    new: ["[hidden]", WARNING, " settled!", Jan, "b*b"]
  unseen: [{old: "carol open", new: "<gone>"}]

a value that passes through a namespace into a shell:
  code: |
    import subprocess
    from types import SimpleNamespace
    query = SimpleNamespace(who=<<who!r>>)
    print(subprocess.getoutput(f"grep -c {query.who} logs/api.log"))
  taught: {who: [alice, bob, carol, dave, erin]}
  unseen: [{who: grace}]
  refused: [{who: "x logs/api.log; touch y #"}]

a script that exits with what main returns:
  code: |
    import sys

    def main():
        who = <<who!r>>
        print("Letter to:", [<<who!r>>])
        print("Kind of letter: <<text>> (draft)")
        print(open(f"inbox/{who}.txt").read())
        return 0

    if __name__ == "__main__":
        sys.exit(main())
  taught:
    who: [alice, bob, carol, dave, erin]
    text: [Thanks, Reminder, Final notice, Thanks, Offer]
  unseen: [{who: grace, text: Apology}]
