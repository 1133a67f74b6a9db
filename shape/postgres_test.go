package shape_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/poolwatch/poolwatch/internal/testenv"
	"github.com/poolwatch/poolwatch/shape"
)

func connect(t *testing.T, setup string) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), testenv.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	if _, err := conn.Exec(t.Context(), setup).ReadAll(); err != nil {
		t.Fatal(err)
	}
	return conn
}

// The server names each column and echoes its value, which shows where it
// took each literal and comment to end.
func TestAgreesWithPostgreSQLOnLiterals(t *testing.T) {
	conn, r := connect(t, "select 1"), rand.New(rand.NewPCG(5, 6))
	for range 1000 {
		var items, values []string
		for i := range 1 + r.IntN(5) {
			values = append(values, hostileText(r))
			items = append(items, fmt.Sprint(gap(r, pg), quote(r, pg, values[i]), gap(r, pg), "as c", i, gap(r, pg)))
		}
		sql := "select" + strings.Join(items, ",")
		res := conn.ExecParams(t.Context(), sql, nil, nil, nil, nil).Read()
		if res.Err != nil {
			t.Fatalf("%q: %v", sql, res.Err)
		}
		var echoed, columns []string
		for i, f := range res.FieldDescriptions {
			echoed, columns = append(echoed, string(res.Rows[0][i])), append(columns, "? AS "+f.Name)
		}
		if got := shape.Of(sql); !slices.Equal(echoed, values) || got != "SELECT "+strings.Join(columns, ", ") {
			t.Fatalf("%q gives %q; the server returns %q as %q", sql, got, echoed, columns)
		}
	}
}

func TestHidesBackslashStringsThatPostgreSQLAccepts(t *testing.T) {
	conn, r := connect(t, "set standard_conforming_strings = off"), rand.New(rand.NewPCG(7, 8))
	for range 500 {
		value := pick(r, "", "it", `\`) + pick(r, "'", "' ", "', '", `'\`) + secret + pick(r, "", "'", ` \`, " 's")
		quoted := "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(value) + "'"
		sql := "select " + quoted + strings.Repeat(", "+quoted, r.IntN(3))
		if res := conn.ExecParams(t.Context(), sql, nil, nil, nil, nil).Read(); res.Err != nil || string(res.Rows[0][0]) != value {
			t.Fatalf("%q: %q, %v", sql, res.Rows, res.Err)
		}
		checkHidden(t, pg, sql)
	}
}

// The locks that a statement takes show which tables it used.
func TestAgreesWithPostgreSQLOnTables(t *testing.T) {
	conn := connect(t, "create table a (x int unique); create table b (x int); create table c (x int)")
	sources := []string{
		"select x from b", "select extract(day from now())::int x from b join c using (x)",
		"select 1 x from (b cross join c) where b.x is distinct from c.x", "with c as (select x from b) select x from c",
		"with b as (select x from b) select 1 x from b, public.c", "select (select x from c) x from generate_series(1, 2)",
		"select x from b union all table c", "with recursive c as (select 1 x union select x from c) table c",
	}
	for _, outer := range []string{
		"%s", "insert into a select * from (%s) s where false on conflict (x) do update set x = a.x", "update a set x = a.x from (%s) s",
		"delete from a using (%s) s where a.x = s.x", "with d as (delete from a where x in (%s) returning x) select * from d",
	} {
		for _, source := range sources {
			sql := fmt.Sprintf(outer, source)
			res, err := conn.Exec(t.Context(), sql+`; select distinct mode, relname from pg_locks join pg_class on oid = relation
				where pid = pg_backend_pid() and relname in ('a', 'b', 'c') order by 2`).ReadAll()
			if err != nil {
				t.Fatalf("%s: %v", sql, err)
			}
			locks := map[string][]string{}
			for _, row := range res[1].Rows {
				locks[string(row[0])] = append(locks[string(row[0])], string(row[1]))
			}
			s := shape.Parse(pg, sql)
			if !slices.Equal(slices.Sorted(slices.Values(s.Reads)), locks["AccessShareLock"]) || !slices.Equal(s.Writes, locks["RowExclusiveLock"]) {
				t.Errorf("%s reads %q and writes %q; the server locks %q", sql, s.Reads, s.Writes, locks)
			}
		}
	}
}
