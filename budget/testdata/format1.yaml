# Every key of the first format. Stored files must always open: never edit this one.
pool_size: 25
workers: 50
query_timeout: 1s
request_budget: 3.5s
retries: 2
batch_size: 5
concurrency: 4
retry_backoff: 100ms
max_idle: 24
conn_max_lifetime: 1h30m
conn_max_idle_time: 2m
instances: 3
surge: 1
server_limit: 200
reserved_slots: 6
proxy_idle_timeout: 350s
pooler: session
