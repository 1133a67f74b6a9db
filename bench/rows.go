package main

import (
	"database/sql"
	"fmt"
)

func readAll(db *sql.DB) work {
	text := statements(1)[0]
	return each(func(i int) error {
		rows, err := db.Query(text, i)
		if err != nil {
			return err
		}
		defer rows.Close()
		var n int64
		for rows.Next() {
			if err := rows.Scan(&n); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

func benchRows(r *report) error {
	r.table("Query, Next and Scan to the end: nanoseconds (and allocations) added. The target is 3 ns for each further row.",
		"Rows", "Bare", "poolwatch", "uptrace", "For each row after the first")
	var first float64
	for _, n := range []int{1, 100, 10_000} {
		c, err := compare(r.budget, func(t *trial) error {
			subjects, err := openLightest(null{rows: n})
			t.own(subjects...)
			for _, s := range subjects {
				t.add(readAll(s.db))
			}
			return err
		})
		if err != nil {
			return err
		}
		further := ""
		if n == 1 {
			first = c.nanos[1]
		} else {
			perRow := (c.nanos[1] - first) / float64(n-1)
			further = verdict(fmt.Sprintf("%.1f", perRow), perRow <= 3)
		}
		r.row(fmt.Sprint(n), fmt.Sprintf("%.0f", c.bare), c.cell(1), c.cell(2), further)
	}
	return nil
}
