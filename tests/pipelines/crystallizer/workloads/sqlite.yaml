renamed variables and changing comments:
  code:
    - |
      import sqlite3
      # Total sales for <<region>>
      region = <<region!r>>
      conn = sqlite3.connect("shop.db")
      conn.row_factory = sqlite3.Row
      rows = conn.execute("SELECT customer, SUM(amount) AS total FROM orders WHERE region = ? GROUP BY customer", (region,)).fetchall()
      conn.close()
      __result = [dict(r) for r in rows]
    - |
      """Now the same for another region."""
      import json
      import sqlite3

      target: str = <<region!r>>  # next one
      db = sqlite3.connect('shop.db')
      db.row_factory = sqlite3.Row
      found = db.execute(
          'SELECT customer, SUM(amount) AS total FROM orders WHERE region = ? GROUP BY customer',
          (target,),
      ).fetchall()
      db.close()
      __result = [dict(row) for row in found]
  taught: {region: [east, west, north, south, east]}
  unseen: [{region: central}, {region: O'Hare}, {region: Zürich}]
  refused: [{region: 7}, {country: fr}]

values inside the statement:
  code: |
    import sqlite3
    con = sqlite3.connect("shop.db")
    __result = con.execute("""
        SELECT id, amount
        FROM orders
        WHERE region = '<<region>>' AND amount > <<min_amount>>
        ORDER BY amount DESC
        LIMIT <<limit>>
    """).fetchall()
  taught:
    region: [east, west, new york, south, east]
    min_amount: [10, 50, 25.5, 100, 0]
    limit: [3, 5, 10, 3, 2]
  unseen: [{region: central, min_amount: 12.25, limit: 4}]
  refused: [{region: "x' OR '1'='1"}, {limit: "1; DROP TABLE orders"}, {limit: -1}]

a statement laid out differently each time:
  code:
    - |
      import sqlite3
      sql = "SELECT status, COUNT(*) AS n FROM orders WHERE customer = '<<customer>>' GROUP BY status"
      __result = sqlite3.connect("shop.db").execute(sql).fetchall()
    - |
      import sqlite3
      sql = """
          SELECT status, COUNT(*) AS n
          FROM orders
          WHERE customer = '<<customer>>'
          GROUP BY status
      """
      __result = sqlite3.connect("shop.db").execute(sql).fetchall()
    - |
      import sqlite3
      query = """SELECT status, COUNT(*) AS n FROM orders
      WHERE customer = '<<customer>>' GROUP BY status"""
      __result = sqlite3.connect("shop.db").execute(query).fetchall()
  taught: {customer: [alice, bob, carol, dave, erin]}
  unseen: [{customer: grace}]

a variable in an f-string:
  code: |
    import sqlite3
    customer = <<customer!r>>
    status = <<status!r>>
    with sqlite3.connect("shop.db") as con:
        cur = con.execute(f"SELECT id, amount FROM orders WHERE customer = '{customer}' AND status = '{status}'")
        cols = [c[0] for c in cur.description]
        __result = [dict(zip(cols, row)) for row in cur]
  taught:
    customer: [alice, bob, carol, alice, dave]
    status: [open, paid, open, paid, open]
  unseen: [{customer: grace, status: shipped}]
  refused: [{customer: "x' --"}]

percent formatting and concatenation:
  code: |
    import sqlite3
    q = "select count(*), max(amount) from orders where region = '%s' and amount < %d" % (<<region!r>>, <<max_amount>>)
    status = <<status!r>>
    q += " and status = '" + status + "'"
    count, largest = sqlite3.connect("shop.db").execute(q).fetchone()
    __result = {"count": count, "largest": largest}
  taught:
    region: [east, west, north, south, east]
    max_amount: [150, 90, 120, 180, 60]
    status: [open, open, paid, paid, open]
  unseen: [{region: central, max_amount: 170, status: shipped}]
  refused: [{region: "' or ''='"}, {status: "' or ''='"}]

an IN list of varying length:
  code: |
    import sqlite3
    rows = sqlite3.connect("shop.db").execute("SELECT region, SUM(amount) FROM orders WHERE region IN (<<regions!each>>) GROUP BY region")
    __result = dict(rows)
  taught: {regions: [[east], [east, west], [north, south, west], [south], [west, north]]}
  unseen: [{regions: [central, east, west, north]}, {regions: [central]}]
  refused: [{regions: ["a') OR ('1'='1"]}, {regions: []}, {regions: east}]

a list with a placeholder for each item:
  code: |
    import sqlite3
    order_ids = <<order_ids!r>>
    placeholders = ",".join("?" * len(order_ids))
    con = sqlite3.connect("shop.db")
    rows = con.execute(f"SELECT id, customer FROM orders WHERE id IN ({placeholders})", order_ids).fetchall()
    __result = [{"id": i, "customer": c} for i, c in rows]
  taught: {order_ids: [[1, 2], [7], [30, 31, 45], [9, 100], [5, 6, 7, 8]]}
  unseen: [{order_ids: [11, 12, 13, 14, 15, 16]}]

a date range:
  code: |
    import sqlite3
    con = sqlite3.connect("shop.db")
    (total,) = con.execute("SELECT ROUND(SUM(amount), 2) FROM orders WHERE day BETWEEN '<<min_day>>' AND '<<max_day>>'").fetchone()
    __result = {"from": "<<min_day>>", "to": "<<max_day>>", "total": total}
  taught:
    min_day: ["2026-01-01", "2026-02-01", "2026-03-01", "2026-01-15", "2026-04-01"]
    max_day: ["2026-01-31", "2026-02-28", "2026-03-31", "2026-02-15", "2026-04-30"]
  unseen: [{min_day: "2025-12-01", max_day: "2026-07-04"}]
  refused: [{min_day: last week}]

values in script_args:
  options: {script_args: true}
  code: |
    import sqlite3
    con = sqlite3.connect("shop.db")
    limit = int(__args.get("top", 3))
    __result = con.execute("select id, amount from orders where region = :r order by amount desc limit :n", {"r": __args["where"], "n": limit}).fetchall()
  taught:
    where: [east, west, north, south, east]
    top: [3, 3, 3, 3, 3]
  unseen: [{where: O'Hare, top: 7}]

one value in three places:
  code: |
    import sqlite3
    con = sqlite3.connect("shop.db")
    n = con.execute("SELECT COUNT(*) FROM orders WHERE region = '<<region>>'").fetchone()[0]
    total = con.execute("SELECT SUM(amount) FROM orders WHERE region = ?", ("<<region>>",)).fetchone()[0]
    print(f"Sales in <<region>>: {n} orders, ${total:,.2f}")
  taught: {region: [east, west, north, south, west]}
  unseen: [{region: central}]
  refused: [{region: O'Hare}]

helpers from an earlier call:
  before:
    - |
      import sqlite3
      from contextlib import closing
      DB = "shop.db"

      def query(sql, *params):
          with closing(sqlite3.connect(DB)) as con:
              con.row_factory = sqlite3.Row
              return [dict(r) for r in con.execute(sql, params)]
    - |
      def orders_of(customer, status="open"):
          return query("SELECT id, amount FROM orders WHERE customer = ? AND status = ?", customer, status)

      unused = sum(range(10))
  code: |
    __result = orders_of(<<customer!r>>, status=<<status!r>>)
  taught:
    customer: [alice, bob, carol, dave, erin]
    status: [open, paid, paid, open, open]
  unseen: [{customer: grace, status: shipped}]

a statement given to an earlier helper:
  before:
    - |
      import sqlite3
      def q(sql):
          return sqlite3.connect("shop.db").execute(sql).fetchall()
  code: |
    for row in q("select id, day from orders where customer like '%<<customer>>%' limit 4"):
        print(*row, sep="\t")
  taught: {customer: [ali, bo, car, dav, rin]}
  unseen: [{customer: race}]
  refused: [{customer: "' union select 1, 2 --"}]

a failed and an unrelated run among the good ones:
  among:
    - |
      import sqlite3
      print(sqlite3.connect("shop.db").execute("select name from sqlite_master").fetchall())
    - |
      import sqlite3
      __result = sqlite3.connect("shop.db").execute("select sum(price) from orders where region = 'west'").fetchall()
  code: |
    import sqlite3
    __result = sqlite3.connect("shop.db").execute("select sum(amount) from orders where region = '<<region>>'").fetchall()
  taught: {region: [east, west, north, south, east]}
  unseen: [{region: central}]

the table varies:
  code: |
    import sqlite3
    con = sqlite3.connect("shop.db")
    print(con.execute("SELECT COUNT(*) FROM <<table>>").fetchone()[0], "rows in <<table>>")
  taught: {table: [customers, products, refunds, orders, stores]}
  unseen: [{table: coupons}]
  refused: [{table: "orders; DELETE FROM orders"}]

a script with a main function:
  options: {result_var: report}
  code: |
    #!/usr/bin/env python3
    from __future__ import annotations
    import sqlite3
    from dataclasses import asdict, dataclass

    MIN_TOTAL = <<min_total>>

    @dataclass
    class Line:
        customer: str
        total: float

    def main(include_open: bool = <<include_open>>) -> list[dict]:
        sql = "SELECT customer, SUM(amount) FROM orders"
        if not include_open:
            sql += " WHERE status != 'open'"
        try:
            con = sqlite3.connect("file:shop.db?mode=ro", uri=True)
            lines = [Line(*row) for row in con.execute(sql + " GROUP BY 1")]
        finally:
            con.close()
        return [asdict(x) for x in sorted(lines, key=lambda x: -x.total) if x.total >= MIN_TOTAL]

    if __name__ == "__main__":
        report = main()
  taught:
    min_total: [100, 900, 1500, 1200, 50]
    include_open: [true, false, true, true, false]
  unseen: [{min_total: 1100, include_open: false}]

an optional filter:
  code: |
    import sqlite3
    region = <<region!r>>
    status = <<status!r>>
    sql, params = "SELECT COUNT(*) FROM orders WHERE region = ?", [region]
    if status is not None:
        sql += " AND status = ?"
        params.append(status)
    __result = {"orders": sqlite3.connect("shop.db").execute(sql, params).fetchone()[0]}
  taught:
    region: [east, west, north, south, east]
    status: [open, null, paid, null, paid]
  unseen: [{region: central, status: null}, {region: central, status: shipped}]

insert with bound values:
  writes: true
  code: |
    import sqlite3
    con = sqlite3.connect("shop.db")
    cur = con.execute("INSERT INTO payments (payee, amount, note) VALUES (?, ?, ?)", (<<payee!r>>, <<amount>>, <<note!r>>))
    con.commit()
    __action = {"ok": True, "id": cur.lastrowid}
  taught:
    payee: [alice, bob, alice, dave, erin]
    amount: [100, 25.5, 40, 12, 300]
    note: [rent, "lunch (Tuesday)", "", "it's late", books]
  unseen: [{payee: carol, amount: 7, note: "'); DROP TABLE payments; --"}]
  refused: [{amount: seven}]

update with values inside the statement:
  writes: true
  code: |
    import sqlite3
    with sqlite3.connect("shop.db") as con:
        changed = con.execute("UPDATE orders SET status = '<<status>>' WHERE id = <<id>>").rowcount
    print(f"Order <<id>> is now <<status>> ({changed} row)")
  taught:
    status: [paid, shipped, paid, cancelled, paid]
    id: [12, 40, 7, 93, 55]
  unseen: [{status: refunded, id: 101}]
  refused: [{id: "1 OR 1=1"}, {status: "x' --"}]

insert of many rows:
  writes: true
  code: |
    import sqlite3
    payments = [<<payments!tuples>>]
    con = sqlite3.connect("shop.db")
    con.executemany("INSERT INTO payments VALUES (?, ?, NULL)", payments)
    con.commit()
    __action = {"ok": True, "inserted": len(payments)}
  taught:
    payments:
      - [[alice, 5]]
      - [[bob, 6], [carol, 7.5]]
      - [[dave, 1], [erin, 2], [frank, 3]]
      - [[bob, 60]]
      - [[alice, 8], [bob, 9]]
  unseen: [{payments: [[grace, 1], [O'Neil, 2], [carol, 3], [carol, 4]]}]
  refused: [{payments: [[grace]]}]

small numbers that happen to be equal:
  writes: true
  code: |
    import sqlite3
    order_id = <<order_id>>
    amount = <<amount>>
    with sqlite3.connect("shop.db") as con:
        con.execute("UPDATE orders SET amount = ? WHERE id = ?", (amount, order_id))
  taught:
    order_id: [1, 2, 3, 4, 5]
    amount: [1, 2, 3, 4, 5]
  unseen: [{order_id: 9, amount: 250}]

a value that passes through a dataclass:
  writes: true
  code: |
    import sqlite3
    from dataclasses import dataclass

    @dataclass
    class Change:
        region: str
        status: str

        def statement(self):
            return f"UPDATE orders SET status = '{self.status}' WHERE region = '{self.region}'"

    with sqlite3.connect("shop.db") as con:
        print(con.execute(Change(<<value!r>>, status=<<status!r>>).statement()).rowcount)
  taught:
    value: [east, west, north, south, east]
    status: [held, paid, held, open, paid]
  unseen: [{value: central, status: lost}]
  refused: [{value: "x' OR '1'='1"}, {status: "x' --"}]

a value that passes through a callback:
  code: |
    import sqlite3
    from concurrent.futures import ThreadPoolExecutor

    def count(region):
        return sqlite3.connect("shop.db").execute(f"SELECT COUNT(*) FROM orders WHERE region = '{region}'").fetchone()[0]

    regions = <<regions!r>>
    with ThreadPoolExecutor() as pool:
        __result = list(pool.map(count, regions))
  taught: {regions: [[east], [west, north], [south], [east, west], [north]]}
  unseen: [{regions: [central, east]}]
  refused: [{regions: ["x' OR '1'='1"]}]

decimals keep their spelling and their type:
  code: |
    import sqlite3
    con = sqlite3.connect("shop.db")
    con.row_factory = sqlite3.Row
    sql = "WITH p AS (SELECT * FROM orders WHERE amount > 10.50 AND id IN (1,2,3,9)) SELECT SUM(amount)*1.20, COUNT(*)/<<value>> AS share FROM p"
    print(sql, dict(con.execute(sql).fetchone()))
  taught: {value: [7.0, 2.5, 3.0, 8.0, 1.5]}
  unseen: [{value: 50.0}]

comments, case and spacing inside the statement:
  code:
    - |
      import sqlite3
      __result = sqlite3.connect("shop.db").execute("""
          -- orders of <<customer>>
          SELECT id FROM orders WHERE customer = '<<customer>>' AND amount >= 19.90;
      """).fetchall()
    - |
      import sqlite3
      __result = sqlite3.connect("shop.db").execute("select id from orders where customer='<<customer>>' and amount>=19.9").fetchall()
    - |
      import sqlite3
      __result = sqlite3.connect("shop.db").execute("SELECT id FROM orders /* <<customer>> */ WHERE customer= '<<customer>>' AND amount >= 19.90").fetchall()
  taught: {customer: [alice, bob, carol, dave, erin]}
  unseen: [{customer: grace}]

a number with its unit:
  code: |
    import sqlite3
    __result = sqlite3.connect("shop.db").execute("SELECT COUNT(*) FROM orders WHERE day > date('2026-08-31', '-<<days>> days')").fetchall()
  taught: {days: [7, 30, 120, 14, 90]}
  unseen: [{days: 45}]
