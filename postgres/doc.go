// Package postgres holds the parts of poolwatch that need pgx or a PostgreSQL
// server: the name of a pool, live checks of a budget, and the policy for
// retries and failover. Nothing that it reports holds a password or the text
// of a server's error.
package postgres
