package poolpage_test

import (
	"context"
	"database/sql"
)

// markupFile is the file that beginInMarkupFile claims to be in.
const markupFile = `"><img src=x onerror=alert(1)>&amp;.go`

//line /src/"><img src=x onerror=alert(1)>&amp;.go:7
func beginInMarkupFile(ctx context.Context, db *sql.DB) (*sql.Tx, error) { return db.BeginTx(ctx, nil) }
