# readgate's settings. "readgate add" adds a connection, and "readgate doctor" checks them.
connections:
  sample:
    url: sqlite:///sample.db
    description: A small coffee shop to try things on
    statement_timeout_s: 10
  shop:
    url_env: SHOP_URL
    dialect: postgres
    rate_limit_per_min: 60
    statement_timeout_s: 30
    max_rows: 1000
  erp:
    url_env: ERP_URL
    dialect: mssql
    rate_limit_per_min: 60
    statement_timeout_s: 30
    max_rows: 1000
  events:
    url_env: EVENTS_URL
    dialect: mongodb
    rate_limit_per_min: 60
    statement_timeout_s: 30
    max_rows: 1000
