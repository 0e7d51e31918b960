a filter with a threshold:
  code: |
    import csv
    with open("orders.csv", newline="", encoding="utf-8") as f:
        rows = [r for r in csv.DictReader(f) if r["region"] == <<region!r>> and float(r["amount"]) >= <<min_amount>>]
    __result = rows
  taught:
    region: [east, west, north, south, east]
    min_amount: [100.0, 50.5, 20.0, 150.0, 75.25]
  unseen: [{region: O'Hare, min_amount: 30}]

a month inside the path:
  code: |
    import csv
    total = 0.0
    for row in csv.DictReader(open("data/sales_<<month>>.csv", encoding="utf-8")):
        total += float(row["amount"])
    print("Total for <<month>>:", round(total, 2))
  taught: {month: ["2026-01", "2026-02", "2026-03", "2026-04", "2026-05"]}
  unseen: [{month: "2026-08"}]
  refused: [{month: ../../etc/passwd}]

a path built from numbers:
  code: |
    import csv, statistics
    from pathlib import Path
    year, month = 2026, <<month>>
    path = Path("data") / f"sales_{year}-{month:02d}.csv"
    amounts = [float(r["amount"]) for r in csv.DictReader(path.open(encoding="utf-8"))]
    __result = {"file": path.name, "median": statistics.median(amounts)}
  taught: {month: [1, 2, 3, 4, 5]}
  unseen: [{month: 7}]

the column varies:
  code: |
    import csv
    from collections import Counter
    column = <<column!r>>
    with open("orders.csv", encoding="utf-8") as fh:
        counts = Counter(row[column] for row in csv.DictReader(fh))
    for value, n in counts.most_common(<<limit>>):
        print(f"{value:<12}{n:>4}")
  taught:
    column: [region, customer, status, region, customer]
    limit: [3, 5, 2, 10, 3]
  unseen: [{column: day, limit: 4}]

a set of values:
  code: |
    import csv
    wanted = {<<wanted!each>>}
    __result = sorted(int(r["id"]) for r in csv.DictReader(open("orders.csv", encoding="utf-8")) if r["customer"] in wanted)
  taught: {wanted: [[alice], [bob, carol], [dave, erin, alice], [bob], [carol, dave]]}
  unseen: [{wanted: [grace, frank]}]

append a row:
  writes: true
  code: |
    import csv
    row = {"id": <<id>>, "region": <<region!r>>, "customer": "alice", "amount": <<amount>>, "day": "2026-09-01", "status": "open"}
    with open("orders.csv", "a", newline="", encoding="utf-8") as f:
        csv.DictWriter(f, fieldnames=list(row)).writerow(row)
    __action = {"ok": True, "row": row}
  taught:
    id: [121, 122, 123, 124, 125]
    region: [east, west, north, east, south]
    amount: [19.99, 5, 42.5, 7, 100]
  unseen: [{id: 200, region: 'a, "quoted" one', amount: 0.5}]

export to a file named after the filter:
  writes: true
  code: |
    import csv
    region = <<region!r>>
    rows = [r for r in csv.reader(open("orders.csv", encoding="utf-8")) if r[1] == region]
    with open(f"reports/{region}.csv", "w", newline="") as out:
        csv.writer(out).writerows(rows)
    print("wrote", len(rows))
  taught: {region: [east, west, north, south, east]}
  unseen: [{region: central}]
  refused: [{region: ../orders}]
