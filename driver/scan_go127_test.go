//go:build go1.27

package driver_test

import (
	"context"
	"database/sql/driver"
	"slices"
	"testing"

	"github.com/ngrok/sqlmw"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/internal/watchtest"
)

// changing changes each row after the driver has read it.
type changing struct {
	sqlmw.NullInterceptor
	change func([]driver.Value)
}

func (c changing) RowsNext(_ context.Context, rows driver.Rows, dest []driver.Value) error {
	err := rows.Next(dest)
	if err == nil {
		c.change(dest)
	}
	return err
}

func TestArraysScanIntoSlices(t *testing.T) {
	for name, c := range map[string]struct {
		by          sqlmw.Interceptor
		text, bytes string
	}{
		"no interceptor": {nil, "shown", "abc"},
		"pass-through":   {sqlmw.NullInterceptor{}, "shown", "abc"},
		"replacing":      {changing{change: func(row []driver.Value) { row[1] = "hidden" }}, "hidden", "abc"},
		"in place":       {changing{change: func(row []driver.Value) { row[2].([]byte)[0] = 'x' }}, "shown", "xbc"},
		"wrapping":       {unwrapping{}, "hidden", "abc"},
	} {
		t.Run(name, func(t *testing.T) {
			var opts []poolwatch.Option
			if c.by != nil {
				opts = append(opts, poolwatch.WithInterceptor(c.by))
			}
			rows := must(watchtest.Postgres(t, opts...).Query("SELECT ARRAY[g, 9]::int8[], 'shown'::text, 'abc'::bytea FROM generate_series(1, 3) g"))
			defer rows.Close()
			var n int64
			for rows.Next() {
				n++
				var array []int64
				var text, bytes string
				if err := rows.Scan(&array, &text, &bytes); err != nil || !slices.Equal(array, []int64{n, 9}) || text != c.text || bytes != c.bytes {
					t.Errorf("row %d: %v %q %q, %v", n, array, text, bytes, err)
				}
			}
			if n != 3 || rows.Err() != nil {
				t.Errorf("%d rows: %v", n, rows.Err())
			}
		})
	}
}

func TestChangedArrayIsNeverScannedUnchanged(t *testing.T) {
	p := watchtest.Postgres(t, poolwatch.WithInterceptor(changing{change: func(row []driver.Value) { row[0] = "{0}" }}))
	const query = "SELECT '{1,2}'::int8[]"
	var text string
	if err := p.QueryRow(query).Scan(&text); err != nil || text != "{0}" {
		t.Errorf("scanned %q, %v", text, err)
	}
	var array []int64
	if err := p.QueryRow(query).Scan(&array); err == nil || array != nil {
		t.Errorf("scanned %v, %v; database/sql cannot put text into a slice", array, err)
	}
}
