package shop

import (
	"net/http"
	"strconv"
	"strings"
)

type product struct {
	ID    int
	Name  string
	Cents int
}

func (p *product) fields() []any { return []any{&p.ID, &p.Name, &p.Cents} }

func (s *Shop) listProducts(r *http.Request) (any, error) {
	rows, err := s.DB.QueryContext(r.Context(),
		`SELECT id, name, cents FROM products WHERE id > $1 ORDER BY id LIMIT 20`, number(r.FormValue("after")))
	if err != nil {
		return nil, err
	}
	return collect(rows, (*product).fields)
}

func (s *Shop) getProduct(r *http.Request) (any, error) {
	var p product
	err := s.DB.QueryRowContext(r.Context(),
		`SELECT id, name, cents FROM products WHERE id = $1`, number(r.PathValue("id"))).Scan(p.fields()...)
	return p, err
}

func (s *Shop) search(r *http.Request) (any, error) {
	// Mistake (stmt_leak): prepared for each request, and never closed.
	stmt, err := s.Replica.PrepareContext(r.Context(), `SELECT id, name, cents FROM products WHERE name = $1`)
	if err != nil {
		return nil, err
	}
	var p product
	err = stmt.QueryRowContext(r.Context(), r.FormValue("name")).Scan(p.fields()...)
	return p, err
}

func (s *Shop) compare(r *http.Request) (any, error) {
	var ids []any
	var marks []string
	for id := range strings.SplitSeq(r.FormValue("ids"), ",") {
		ids = append(ids, number(id))
		marks = append(marks, "$"+strconv.Itoa(len(ids)))
	}
	// Mistake (big_batch): the list is as long as the client likes.
	rows, err := s.DB.QueryContext(r.Context(), `SELECT id, name, cents FROM products WHERE id IN (`+strings.Join(marks, ", ")+`)`, ids...)
	if err != nil {
		return nil, err
	}
	return collect(rows, (*product).fields)
}
