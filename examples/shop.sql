CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, active INTEGER);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, amount REAL);
CREATE TABLE products (id INTEGER PRIMARY KEY, title TEXT, price REAL);

INSERT INTO customers VALUES (1, 'Harbour Bakery', 1), (2, 'Old Mill Tools', 0), (3, '青山茶业', 1);
INSERT INTO orders VALUES (1, 1, 120), (2, 1, 80), (3, 2, 900), (4, 3, 150);
INSERT INTO products VALUES (1, 'Flour', 4), (2, 'Hammer', 18), (3, 'Teapot', 25);
