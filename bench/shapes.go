package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/DataDog/go-sqllexer"

	"github.com/poolwatch/poolwatch/shape"
)

var errEmptyShape = errors.New("the shape is empty")

func shaping(text string, of func(string) string) work {
	return each(func(int) error {
		if of(text) == "" {
			return errEmptyShape
		}
		return nil
	})
}

func inList(n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, ", %d", 1000+i*7)
	}
	return "SELECT id, name FROM products WHERE id IN (" + b.String()[2:] + ")"
}

// script mixes keywords, names, literals and comments, and has no long list.
func script(size int) string {
	var b strings.Builder
	for i := 0; b.Len() < size; i++ {
		fmt.Fprintf(&b, "UPDATE stock_%d SET note = 'lot %d', qty = qty - %d /* audit */ WHERE sku = $1 AND site <> 'north';\n", i%50, i, i%9)
	}
	return b.String()
}

func benchShapes(r *report) error {
	r.table("The shape of new text, in microseconds. The target is 3 times the speed of go-sqllexer.",
		"Text", "go-sqllexer", "shape.Of", "Times as fast", "With the facts for the rules", "Times as fast")
	obfuscator, normalizer := sqllexer.NewObfuscator(), sqllexer.NewNormalizer()
	peer := func(text string) string {
		out, _, _ := sqllexer.ObfuscateAndNormalize(text, obfuscator, normalizer, sqllexer.WithDBMS(sqllexer.DBMSPostgres))
		return out
	}
	parse := func(text string) string { return shape.Parse(shape.PostgreSQL, text).Shape }
	for _, in := range []struct{ name, text string }{
		{"100 bytes", statements(1)[0]}, {"IN list of 1,000", inList(1000)}, {"100 kB", script(100 << 10)}, {"1 MB", script(1 << 20)},
	} {
		all, err := interleave(r.budget, batch, shaping(in.text, peer), shaping(in.text, shape.Of), shaping(in.text, parse))
		if err != nil {
			return err
		}
		cells := []string{in.name, fmt.Sprintf("%.2f", all[0].median()/1000)}
		for _, ours := range all[1:] {
			times := all[0].pair(ours, func(peer, ours float64) float64 { return peer / ours }).median()
			cells = append(cells, fmt.Sprintf("%.2f", ours.median()/1000), verdict(fmt.Sprintf("%.1f", times), times >= 3))
		}
		r.row(cells...)
	}
	return nil
}
