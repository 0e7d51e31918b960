log by author:
  code: |
    import subprocess
    out = subprocess.run(["git", "log", "--author=<<author>>", "-n", "<<count>>", "--format=%an %s"], capture_output=True, text=True, check=True)
    __result = out.stdout.splitlines()
  taught:
    author: [alice, bob, carol, dave, alice]
    count: ["1", "2", "5", "3", "10"]
  unseen: [{author: grace, count: "4"}]
  refused: [{author: "x --output=stolen"}]

a shell line in an f-string:
  code: |
    import subprocess
    since, until = <<since!r>>, <<until!r>>
    print(subprocess.check_output(f"git diff --stat {since}..{until} | tail -n 3", shell=True, text=True))
  taught:
    since: [v1.0, v1.2, v1.3, v1.1, v1.5]
    until: [v1.4, v1.5, v1.9, HEAD, v1.8]
  unseen: [{since: v1.6, until: v1.12}]
  refused: [{since: "v1.0; touch x"}, {until: $(id)}, {since: --output=x}]

a file at a revision, through a helper:
  before:
    - |
      import subprocess
      def git(*args):
          return subprocess.run(["git", *args], capture_output=True, text=True, check=True).stdout
  code: |
    rev, path = <<rev!r>>, <<path!r>>
    print(git("show", f"{rev}:{path}"))
  taught:
    rev: [v1.7, v1.8, HEAD, v1.9, v1.10]
    path: [alice.md, bob.md, carol.md, alice.md, dave.md]
  unseen: [{rev: v1.6, path: grace.md}]
  refused: [{rev: --output=x}]

history of several files:
  code: |
    import subprocess
    files = <<files!r>>
    log = subprocess.check_output(["git", "log", "--format=%s", "--"] + files, text=True)
    __result = [{"subject": line} for line in log.splitlines()]
  taught: {files: [[alice.md], [bob.md, carol.md], [dave.md, erin.md, bob.md], [bob.md], [alice.md, erin.md]]}
  unseen: [{files: [grace.md, frank.md]}]

commit with a message in prose:
  writes: true
  code: |
    import subprocess
    subprocess.run(["git", "commit", "--allow-empty", "-q", "-m", <<message!r>>], check=True)
    __action = {"ok": True}
  taught:
    message: ["Fix the totals", "feat(api): add paging", "Don't round twice", "Bump to 1.2 [skip ci]", "Tidy\n\nWith a body."]
  unseen: [{message: "Handle \"quotes\" & $VARS; really"}]

tag a revision:
  writes: true
  code: |
    import os
    tag, rev = <<tag!r>>, <<rev!r>>
    assert os.system("git tag release-" + tag + " " + rev) == 0
    print("tagged release-<<tag>>")
  taught:
    tag: [a1, b2, c3, d4, e5]
    rev: [v1.1, v1.2, v1.4, v1.8, v1.9]
  unseen: [{tag: z9, rev: v1.12}]
  refused: [{tag: "x; touch y"}, {rev: -d}]
