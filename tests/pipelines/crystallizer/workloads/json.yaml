a key written inline:
  code: |
    import json
    cfg = json.load(open("config.json"))
    __result = cfg["services"][<<service!r>>]
  taught: {service: [api, web, worker, cache, api]}
  unseen: [{service: billing}]

a dotted path:
  code: |
    import json, functools
    from pathlib import Path
    key_path = <<key_path!r>>
    value = functools.reduce(lambda node, key: node[key], key_path.split("."), json.loads(Path("config.json").read_text()))
    print(json.dumps(value, indent=2))
  taught: {key_path: [services.api.port, services.web, services.cache.tags, services, services.api.debug]}
  unseen: [{key_path: services.billing.replicas}]

lines filtered by a mapping:
  code: |
    import json
    filters = <<filters!r>>
    with open("events.jsonl") as f:
        events = [json.loads(line) for line in f]
    __result = [e for e in events if all(e[k] == v for k, v in filters.items())][:5]
  taught:
    filters:
      - {region: east}
      - {region: west, status: open}
      - {customer: bob}
      - {status: paid, customer: carol}
      - {id: 4}
  unseen: [{filters: {customer: grace, status: shipped}}]

dates and decimals:
  code: |
    import json
    from datetime import date, timedelta
    from decimal import Decimal
    start = date.fromisoformat(<<start!r>>)
    end = start + timedelta(days=<<days>>)
    total = Decimal("0")
    for line in open("events.jsonl"):
        if start <= date.fromisoformat((e := json.loads(line))["day"]) < end:
            total += Decimal(str(e["amount"]))
    __result = {"until": end, "total": total}
  taught:
    start: ["2026-01-01", "2026-02-10", "2026-03-01", "2026-04-01", "2026-01-20"]
    days: [7, 30, 14, 30, 90]
  unseen: [{start: "2026-06-01", days: 45}]

a mapping in script_args:
  options: {script_args: true}
  writes: true
  code: |
    import json
    args = __args
    with open("config.json") as f:
        config = json.load(f)
    config["services"][args["service"]].update(args["changes"])
    with open("config.json", "w") as f:
        json.dump(config, f, indent=2)
    __action = {"ok": True, "now": config["services"][args["service"]]}
  taught:
    service: [api, web, api, cache, worker]
    changes: [{port: 1}, {debug: true}, {replicas: 4, port: 2}, {tags: [a, b]}, {debug: false}]
  unseen: [{service: billing, changes: {replicas: 9, debug: true}}]

set a value of any type:
  writes: true
  code: |
    import json, pathlib
    p = pathlib.Path("config.json")
    cfg = json.loads(p.read_text())
    service, key, value = <<service!r>>, <<key!r>>, <<value!r>>
    cfg["services"][service][key] = value
    p.write_text(json.dumps(cfg, indent=2) + "\n")
    print(f"{service}.{key} = {value!r}")
  taught:
    service: [api, web, api, cache, worker]
    key: [port, debug, owner, replicas, debug]
    value: [9000, true, platform team, 3, false]
  unseen: [{service: billing, key: owner, value: finance}, {service: search, key: port, value: 1}]
