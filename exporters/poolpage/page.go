package poolpage

import (
	"crypto/sha256"
	_ "embed" // the page's three files
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/poolwatch/poolwatch/detect"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

// policy lets only the page's own style and script run, and lets the script
// neither turn text into markup nor reach another origin.
var policy = "default-src 'none'; style-src " + hashOf(pageCSS) + "; script-src " + hashOf(pageJS) +
	"; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" +
	"; require-trusted-types-for 'script'"

// hashOf hashes what the browser does: it reads CRLF, which a checkout may have, as LF.
func hashOf(source string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(source, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"style":    func() template.CSS { return template.CSS(pageCSS) },
		"script":   func() template.JS { return template.JS(pageJS) },
		"chart":    newChart,
		"duration": duration,
		"count":    count,
		"percent":  percent,
		"short":    shortSite,
		"function": shortFunction,
		"trace":    traceOf,
		"crowds":   crowdsOf,
	}).Parse(pageHTML))
})

// The page's size is bounded by showing less of the pools that come later. The
// page of one pool, and the JSON form, have the rest.
const (
	// maxDetailed is how many pools have a chart and their heaviest lines and shapes.
	maxDetailed = 10
	// maxExpanded is how many lines have their stacks and a row for each holder.
	maxExpanded = 100
)

type page struct {
	*report
	Only filter
	// The findings stand between the pools that need attention and the others.
	Troubled, Calm []poolCard
	Cards          []findingCard
}

type poolCard struct {
	*pool
	// Abridged is set if the pool's own page has more.
	Detailed, Abridged bool
	Findings           int
	Cards              []lineCard
}

// Troubled reports whether the pool needs attention.
func (p *pool) Troubled() bool { return p.State != stateOK && p.State != stateUnknown }

// Blind reports whether the pool's holders cannot be seen.
func (p *pool) Blind() bool { return p.Lines == nil }

// Suspect returns the line that best explains the pool's state, or nil.
func (p *pool) Suspect() *line {
	for _, l := range p.Lines {
		if p.State == stateFull || l.Stuck > 0 {
			return l
		}
	}
	return nil
}

type lineCard struct {
	*line
	Expanded bool
	// First is the oldest holder.
	First *holder
	// Kinds lists the findings that name the line.
	Kinds []detect.Kind
}

// Brief describes a line that is not expanded.
func (l lineCard) Brief() string {
	return fmt.Sprintf("holds %d (%d idle), the oldest for %s", len(l.Holders), l.Idle, duration(l.First.Held))
}

type findingCard struct {
	*detect.Finding
	Key, Ago string
}

// place is a line in a pool.
type place struct{ pool, site string }

// placesOf returns the lines that a finding names.
func placesOf(f *detect.Finding) []place {
	return slices.DeleteFunc([]place{{f.Pool, f.Site}, {f.Pool, f.OtherSite}}, func(p place) bool { return p.site == "" })
}

func writePage(w io.Writer, r *report, only filter) error {
	pg := page{report: r, Only: only, Cards: findingCards(r)}
	kinds, findings := map[place][]detect.Kind{}, map[string]int{}
	for _, f := range pg.Cards {
		findings[f.Pool]++
		for _, at := range placesOf(f.Finding) {
			if !slices.Contains(kinds[at], f.Kind) {
				kinds[at] = append(kinds[at], f.Kind)
			}
		}
	}
	lines := 0
	for i, p := range r.Pools {
		card := poolCard{pool: p, Detailed: i < maxDetailed, Abridged: i >= maxDetailed, Findings: findings[p.Name]}
		for _, l := range p.Lines {
			lines++
			expanded := only != "" || lines <= maxExpanded
			card.Abridged = card.Abridged || !expanded
			card.Cards = append(card.Cards, lineCard{l, expanded, &l.Holders[0], kinds[place{p.Name, l.Site}]})
		}
		if p.Troubled() {
			pg.Troubled = append(pg.Troubled, card)
		} else {
			pg.Calm = append(pg.Calm, card)
		}
	}
	return pageTemplate().Execute(w, pg)
}

// findingCards puts first the findings that name a present holder of a troubled pool.
func findingCards(r *report) []findingCard {
	holding := map[place]bool{}
	for _, p := range r.Pools {
		for _, l := range p.Lines {
			holding[place{p.Name, l.Site}] = p.Troubled()
		}
	}
	var first, rest []findingCard
	for i := range r.Findings {
		f := &r.Findings[i]
		card := findingCard{f, fmt.Sprint(subjectOf(f)), ago(r.Time.Sub(f.Time))}
		if slices.ContainsFunc(placesOf(f), func(at place) bool { return holding[at] }) {
			first = append(first, card)
		} else {
			rest = append(rest, card)
		}
	}
	return append(first, rest...)
}
