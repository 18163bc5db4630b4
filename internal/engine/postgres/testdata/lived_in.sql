-- A database as people have them. The test adds every extension that the server offers.
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN code AS text CHECK (VALUE <> '');
CREATE TABLE every_type (
	bool bool, int2 int2, int8 int8, float4 float4, float8 float8, numeric numeric, money money, text text,
	char char(4),
	bytea bytea, date date, time time, timetz timetz, timestamp timestamp, timestamptz timestamptz, interval interval,
	uuid uuid, json json, jsonb jsonb, xml xml, inet inet, cidr cidr, macaddr macaddr, bit bit(3), varbit varbit,
	created point, box box, tsvector tsvector, range int4range, ints int[], mood mood, pair pair, code code, oid oid,
	lsn pg_lsn, citext citext, hstore hstore, ltree ltree, cube cube, isbn isbn);
INSERT INTO every_type VALUES (true, 1, 9007199254740993, 0.1, 0.1::float8 + 0.2, 1.10, 12.34, 'Zoë', 'ab',
	'\x00ff', '2024-02-29', '24:00', '01:02+03', '2024-02-29 00:30:00.123456', '2024-02-29 00:30+05:30', '1 mon -2 s',
	gen_random_uuid(), '{"a": 1}', '{"a": 1.10}', '<a/>', '10.0.0.1', '10.0.0.0/8', '08:00:2b:01:02:03', '101', '1',
	'(1,2)', '(0,0),(1,1)', 'a b', '[1,5)', '{1,2}', 'ok', '(1,x)', 'c', 7,
	'0/1', 'Ann', 'a=>1', 'a.b', '(1,2)', '978-0-393-04002-9');
INSERT INTO every_type (float4, float8, numeric, bytea, date) VALUES ('NaN', '-Infinity', 'NaN', '', 'infinity'),
	(3e38, 1e-300, 1e40, NULL, '0044-03-15 BC');

CREATE SCHEMA "Odd ""one""";
CREATE TABLE "Odd ""one"""."select; --" ("a.b" int PRIMARY KEY, "é ?" text, "$1" int, ":v" int);
CREATE TABLE no_columns ();

CREATE TABLE staff (id int PRIMARY KEY, name text, salary int);
INSERT INTO staff VALUES (1, 'Ada', 5), (2, 'Ada', 6);
CREATE TABLE managers (reports int) INHERITS (staff);
CREATE INDEX half_built ON staff (name);
UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'half_built'::regclass;

CREATE TABLE payments (id int, staff_id int, at date, PRIMARY KEY (id, at)) PARTITION BY RANGE (at);
CREATE TABLE payments_23 PARTITION OF payments FOR VALUES FROM ('2023-01-01') TO ('2024-01-01');
CREATE TABLE payments_24 PARTITION OF payments FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
ALTER TABLE payments_23 ADD FOREIGN KEY (staff_id) REFERENCES staff;
ALTER TABLE payments_24 ADD FOREIGN KEY (staff_id) REFERENCES staff;
CREATE TABLE refunds (id int, at date, FOREIGN KEY (id, at) REFERENCES payments);
INSERT INTO payments VALUES (1, 1, '2024-05-01');

CREATE TABLE tickets (id int PRIMARY KEY);
ALTER TABLE tickets ENABLE ROW LEVEL SECURITY;
CREATE MATERIALIZED VIEW never_filled AS SELECT id FROM staff WITH NO DATA;
CREATE VIEW failing AS SELECT 1 / (id - id) AS n FROM staff;
CREATE FUNCTION raise_by(percent int) RETURNS int IMMUTABLE RETURN percent;
CREATE SCHEMA auth;
CREATE TABLE auth.users (encrypted_password text);
ANALYZE staff, payments;
