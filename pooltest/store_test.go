package pooltest_test

import (
	"context"
	"database/sql"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/internal/watchtest"
)

// store is the code under test. It notes the lines that a failure should name.
type store struct {
	*sql.DB
	t                  *testing.T
	dsn                string
	lookupAt, openedAt atomic.Value
}

func newStore(t *testing.T, opts ...poolwatch.Option) *store {
	p := watchtest.Postgres(t, opts...)
	p.SetMaxOpenConns(20)
	p.MustExec(`CREATE TABLE items (id int); INSERT INTO items SELECT generate_series(1, 50)`)
	return &store{DB: p.DB, t: t, dsn: p.DSN}
}

func (s *store) must(err error) {
	if err != nil {
		s.t.Error(err)
	}
}

func (s *store) lookupLine() string { return s.lookupAt.Load().(string) }
func (s *store) openedLine() string { return s.openedAt.Load().(string) }

func (s *store) lookup(ctx context.Context, id int) {
	s.lookupAt.Store(watchtest.NextLine())
	s.must(s.QueryRowContext(ctx, `SELECT id FROM items WHERE id = $1`, id).Scan(&id))
}

func (s *store) lookupOne(ctx context.Context) { s.lookup(ctx, 1) }

func (s *store) nPlusOne(ctx context.Context) {
	for id := range 30 {
		s.lookup(ctx, id+1)
	}
}

func (s *store) begin(ctx context.Context) *sql.Tx {
	s.openedAt.Store(watchtest.NextLine())
	tx, err := s.BeginTx(ctx, nil)
	s.must(err)
	return tx
}

func (s *store) leakTx(ctx context.Context) { s.begin(ctx) }

func (s *store) leakRows(ctx context.Context) {
	s.openedAt.Store(watchtest.NextLine())
	rows, err := s.QueryContext(ctx, `SELECT id FROM items`)
	s.must(err)
	rows.Next()
}

func (s *store) leakConn(ctx context.Context) {
	s.openedAt.Store(watchtest.NextLine())
	conn, err := s.Conn(ctx)
	s.must(err)
	s.t.Cleanup(func() { _ = conn.Close() })
}

func (s *store) nest(ctx context.Context) {
	tx := s.begin(ctx)
	s.lookup(ctx, 1)
	s.must(tx.Commit())
}

func handler(work func(context.Context)) http.Handler {
	return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { work(r.Context()) })
}

// serve starts a real server, and returns the func that sends it a request.
func (s *store) serve(h http.Handler) (get func()) {
	server := httptest.NewServer(h)
	s.t.Cleanup(server.Close)
	return func() { s.get(server) }
}

func (s *store) get(server *httptest.Server) {
	resp, err := server.Client().Get(server.URL)
	if s.must(err); err == nil {
		defer resp.Body.Close()
		_, err = io.Copy(io.Discard, resp.Body)
		s.must(err)
	}
}
