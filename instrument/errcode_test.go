package instrument_test

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/poolwatch/poolwatch/instrument"
)

func TestErrorCode(t *testing.T) {
	for _, tt := range []struct {
		err  error
		want string
	}{
		{fmt.Errorf("wrapped: %w", &pgconn.PgError{Code: "40P01"}), "40P01"},
		{&pgconn.PgError{Code: "not a code"}, "other"},
		{(*pgconn.PgError)(nil), "other"},
		{driver.ErrBadConn, "bad_connection"},
		{context.Canceled, "canceled"},
		{context.DeadlineExceeded, "deadline_exceeded"},
		{errors.New("secret"), "other"},
	} {
		equal(t, fmt.Sprintf("%T", tt.err), instrument.ErrorCode(tt.err), tt.want)
	}
}
