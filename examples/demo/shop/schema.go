package shop

// The shop's tables and their first rows, in SQL that PostgreSQL and SQLite both take.
const (
	// CatalogSchema has what the shop sells.
	CatalogSchema = `
CREATE TABLE products (id integer PRIMARY KEY, name text NOT NULL, cents integer NOT NULL);
CREATE TABLE stock (product_id integer PRIMARY KEY, units integer NOT NULL);

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
INSERT INTO products SELECT i, 'Product ' || i, 100 + i * 37 % 5000 FROM n;
INSERT INTO stock SELECT id, 100 FROM products;`

	// SalesSchema has who buys it.
	SalesSchema = `
CREATE TABLE customers (id integer PRIMARY KEY, name text NOT NULL, discount integer NOT NULL);
CREATE TABLE carts (customer_id integer PRIMARY KEY, product_id integer NOT NULL);
CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer NOT NULL, product_id integer NOT NULL, status text NOT NULL);
CREATE TABLE payments (customer_id integer NOT NULL, cents integer NOT NULL);
CREATE TABLE audits (units integer NOT NULL);

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 180)
INSERT INTO customers SELECT i, 'Customer ' || i, i % 10 FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12000)
INSERT INTO orders SELECT i, 1 + i % 180, 1 + i % 600, CASE WHEN i > 11990 THEN 'paid' ELSE 'shipped' END FROM n;`
)
