create table orders (id integer primary key, region text, product text, amount integer);
create table refunds (id integer primary key, customer text, amount integer);

with
  regions (region, weight) as (
    values ('east', 3), ('west', 5), ('north', 2), ('south', 4), ('central', 6), ('islands', 1)
  ),
  products (product, price) as (values ('coffee', 12), ('tea', 7), ('cocoa', 9)),
  days (day) as (values (1), (2), (3), (4))
insert into orders (region, product, amount)
select region, product, price * (weight + day) from regions, products, days;
