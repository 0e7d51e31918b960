an id in the path:
  code: |
    import json, urllib.request
    with urllib.request.urlopen("<<base>>/api/users/<<user_id>>/orders", timeout=10) as resp:
        __result = json.load(resp)
  taught: {user_id: [17, 4, 230, 8, 99]}
  unseen: [{user_id: 1234}]
  refused: [{user_id: ../admin}]

a query string:
  code: |
    import json
    from urllib.request import urlopen
    url = "<<base>>/search?q=<<q>>&page=<<page>>&sort=date"
    __result = json.loads(urlopen(url).read())["query"]
  taught:
    q: [socks, red+shoes, hats, gloves, belts]
    page: [1, 1, 2, 3, 1]
  unseen: [{q: blue+scarf, page: 12}]
  refused: [{q: "x&admin=1"}]

encoded parameters and a header, through a client class:
  before:
    - |
      import json
      import urllib.parse
      import urllib.request

      BASE_URL = "<<base>>"

      class Api:
          def __init__(self, tenant):
              self.tenant = tenant

          def get(self, path, **params):
              url = f"{BASE_URL}{path}?{urllib.parse.urlencode(params)}"
              request = urllib.request.Request(url, headers={"X-Tenant": self.tenant})
              return json.load(urllib.request.urlopen(request))
  code: |
    __result = Api(<<tenant!r>>).get("/tickets", text=<<text!r>>, limit=20)
  taught:
    tenant: [acme, globex, acme, initech, hooli]
    text: [printer, "can't log in", "VPN & wifi", "50% off?", refund]
  unseen: [{tenant: umbrella, text: "a=b&c #1"}]

post a body:
  writes: true
  code: |
    import json, urllib.request
    payload = {"title": <<title!r>>, "labels": <<labels!r>>, "priority": <<priority>>}
    req = urllib.request.Request("<<base>>/tickets", data=json.dumps(payload).encode(), method="POST", headers={"Content-Type": "application/json"})
    with urllib.request.urlopen(req) as r:
        __action = {"ok": r.status == 200, "reply": json.load(r)}
  taught:
    title: [Printer is down, "Can't log in", "Refund #12", Slow page, "Typo: \"recieve\""]
    labels: [[bug], [bug, auth], [], [perf, web, p1], [docs]]
    priority: [1, 2, 2, 3, 1]
  unseen: [{title: "Émoji 🎉", labels: [x, "y z"], priority: 5}]

delete through http.client:
  writes: true
  code: |
    import http.client
    from urllib.parse import urlsplit
    ticket = <<ticket!r>>
    conn = http.client.HTTPConnection(urlsplit("<<base>>").netloc)
    conn.request("DELETE", "/tickets/" + ticket)
    print(conn.getresponse().status)
  taught: {ticket: [OPS-1, OPS-22, WEB-7, OPS-9, WEB-140]}
  unseen: [{ticket: API-3}]
  refused: [{ticket: ../users/1}, {ticket: "1?all=true"}]
