package instrument

import (
	"context"
	"database/sql/driver"
	"errors"
	"reflect"
)

// The codes of errors that have no SQLSTATE. The rest are [Other].
const (
	CodeCanceled      = "canceled"
	CodeDeadline      = "deadline_exceeded"
	CodeBadConnection = "bad_connection"
)

// ErrorCode returns all that may be told of err: its SQLSTATE or its class.
func ErrorCode(err error) string {
	var state interface{ SQLState() string }
	if errors.As(err, &state) && !nilPointer(state) {
		if code := state.SQLState(); IsSQLState(code) {
			return code
		}
	}
	switch {
	case errors.Is(err, driver.ErrBadConn):
		return CodeBadConnection
	case errors.Is(err, context.Canceled):
		return CodeCanceled
	case errors.Is(err, context.DeadlineExceeded):
		return CodeDeadline
	}
	return Other
}

// nilPointer guards against an error that database/sql would only have passed on.
func nilPointer(v any) bool {
	rv := reflect.ValueOf(v)
	return rv.Kind() == reflect.Pointer && rv.IsNil()
}

// IsSQLState reports whether code came from the server.
func IsSQLState(code string) bool {
	for _, c := range []byte(code) {
		if (c < '0' || c > '9') && (c < 'A' || c > 'Z') {
			return false
		}
	}
	return len(code) == 5
}
