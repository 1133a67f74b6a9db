package callsite

import "strings"

// Via is a set of functions of database/sql found on a stack.
type Via uint16

// The functions that tell why the driver was called.
const (
	ViaDBExec    Via = 1 << iota // DB.Exec, DB.Ping or DB.Prepare
	ViaDBQuery                   // DB.Query or DB.QueryRow
	ViaDBBegin                   // DB.Begin
	ViaDBConn                    // DB.Conn
	ViaConn                      // any method of a Conn
	ViaStmtQuery                 // Stmt.Query or Stmt.QueryRow
	ViaQueryRow                  // QueryRow of any type
	ViaPrepare                   // Prepare of any type, called by the application
	ViaText                      // Exec or Query of a DB, Tx or Conn, as opposed to a Stmt
	ViaRaw                       // Conn.Raw
	ViaCancel                    // the goroutine that ends a Tx or Rows when its context is done
	ViaOpener                    // the goroutine that dials for waiters
	ViaCleaner                   // the goroutine that closes expired connections
	ViaDBClose                   // DB.Close
	ViaSetIdle                   // DB.SetMaxIdleConns
)

var vias = map[string]Via{
	"(*DB).exec":              ViaDBExec,
	"(*DB).PingContext":       ViaDBExec,
	"(*DB).prepare":           ViaDBExec,
	"(*DB).query":             ViaDBQuery,
	"(*DB).begin":             ViaDBBegin,
	"(*DB).Conn":              ViaDBConn,
	"(*Stmt).QueryContext":    ViaStmtQuery,
	"(*DB).prepareDC":         ViaPrepare,
	"(*DB).execDC":            ViaText,
	"(*DB).queryDC":           ViaText,
	"(*Conn).Raw":             ViaRaw,
	"(*Tx).awaitDone":         ViaCancel,
	"(*Rows).awaitDone":       ViaCancel,
	"(*DB).connectionOpener":  ViaOpener,
	"(*DB).connectionCleaner": ViaCleaner,
	"(*DB).Close":             ViaDBClose,
	"(*DB).SetMaxIdleConns":   ViaSetIdle,
}

// SQLCall describes the innermost run of database/sql frames on a stack.
type SQLCall struct {
	// Via holds the functions in that run.
	Via Via
	// Direct is set when nothing stands between database/sql and poolwatch.
	Direct bool
	// ConnLine, RetryLine and PutLine are the current lines of (*DB).conn,
	// (*DB).retry and (*DB).putConn, or zero. See [Branches].
	ConnLine, RetryLine, PutLine int
}

// Has reports whether any of the given functions is on the stack.
func (c *SQLCall) Has(v Via) bool { return c.Via&v != 0 }

const sqlPrefix = "database/sql."

// sqlFrames returns the bounds of the innermost run of database/sql frames.
func sqlFrames(frames []Frame) (start, end int) {
	for i, f := range frames {
		if strings.HasPrefix(f.Function, sqlPrefix) {
			if end == 0 {
				start = i
			}
			end = i + 1
		} else if end > 0 {
			break
		}
	}
	return start, end
}

func readSQLCall(frames []Frame, start, end int) SQLCall {
	c := SQLCall{Direct: end > 0}
	for _, f := range frames[:start] {
		c.Direct = c.Direct && f.isPoolwatch()
	}
	for _, f := range frames[start:end] {
		name := f.Function[len(sqlPrefix):]
		c.Via |= vias[name]
		if strings.HasPrefix(name, "(*Conn).") {
			c.Via |= ViaConn
		}
		if strings.HasSuffix(name, ").QueryRowContext") {
			c.Via |= ViaQueryRow
		}
		switch name {
		case "(*DB).conn":
			c.ConnLine = f.Line
		case "(*DB).retry":
			c.RetryLine = f.Line
		case "(*DB).putConn":
			c.PutLine = f.Line
		}
	}
	return c
}
