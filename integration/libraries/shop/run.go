// Package shop is a small application written once for each driver, library and
// wrapper that docs/libraries.md has a recipe for.
//
// The tests also copy it into a module of another name, so it imports none of
// poolwatch's internal packages.
package shop

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/instrument"
)

// Lookups is how many items a recipe stores, and then reads one by one.
const Lookups = 6

// Server is the kind of database that a recipe needs.
type Server int

// The servers.
const (
	Postgres Server = iota
	MariaDB
	SQLite
)

// Recipe is one program, without poolwatch and with it.
type Recipe struct {
	Name   string
	Server Server
	// Bare and Watched open a pool on j.DSN, work on it and return it open.
	Bare, Watched func(j *Job) *sql.DB
	// Pool is the pool's name, if that is not host:port/database.
	Pool string
	// Queries is the number of statements, where the server keeps no count.
	Queries int64
	// Surplus is by how many the driver's calls exceed the server's statements.
	Surplus int64
	// Blind is set if a wrapper hides the return of connections.
	Blind bool
}

// Recipes lists those that need no generated code.
func Recipes() []Recipe { return append(append(drivers(), libraries()...), wrappers()...) }

// Job is one run of a recipe, in one scope.
type Job struct {
	Ctx context.Context
	DSN string

	report  *Report
	cleanup func()
}

// Report is what a job read, and what poolwatch said of it.
type Report struct {
	Err     string
	Results []string
	// Loop is the line that reads the items one by one.
	Loop string
	// Pools were open at the job's end, with Held pins. Left counts those that outlived Close.
	Pools      []instrument.Snapshot
	Held, Left int
	Log        []Record
}

// Record is a line of the log.
type Record struct {
	Msg, Kind, Site, Scope, Shape string
	Count                         int64
}

// Saw notes a result.
func (j *Job) Saw(values ...any) {
	j.report.Results = append(j.report.Results, fmt.Sprintln(values...))
}

// Loop notes that the next line reads the items one by one.
func (j *Job) Loop() {
	_, file, line, _ := runtime.Caller(1)
	j.report.Loop = fmt.Sprintf("%s:%d", file, line+1)
}

// Check ends the job if err is not nil.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Must is Check for a call with a result.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}

// Run runs one side of a recipe. It takes over the default logger, and no other
// pool may be in use meanwhile.
func Run(work func(*Job) *sql.DB, dsn string) (r Report) {
	var log lockedLog
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn})))
	defer func() {
		if p := recover(); p != nil {
			r.Err = fmt.Sprintf("%v\n%s", p, debug.Stack())
		}
	}()
	before := instrument.Pools()
	runAndClose(work, &Job{DSN: dsn, report: &r, cleanup: func() {}}, before)
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		// Under a wrapper the pool may be closed, and its log flushed, after Close has returned.
		r.Left, r.Log = len(poolsBut(before)), log.records()
		if r.Left == 0 && (len(r.Pools) == 0 || slices.ContainsFunc(r.Log, func(l Record) bool { return l.Kind != "" })) {
			break
		}
	}
	return r
}

func runAndClose(work func(*Job) *sql.DB, j *Job, before []*instrument.Pool) {
	ctx, end := poolwatch.StartScope(context.Background(), "job")
	j.Ctx = ctx
	db := work(j)
	end()
	for _, p := range poolsBut(before) {
		for _, s := range instrument.Snapshots() {
			if s.Name == p.Name() {
				j.report.Held, s.Held = len(s.Held), nil // a pin's context has no JSON form
				j.report.Pools = append(j.report.Pools, s)
			}
		}
	}
	Check(db.Close())
	j.cleanup()
}

func poolsBut(old []*instrument.Pool) []*instrument.Pool {
	return slices.DeleteFunc(slices.Clone(instrument.Pools()), func(p *instrument.Pool) bool { return slices.Contains(old, p) })
}

type lockedLog struct {
	mu   sync.Mutex
	text []byte
}

func (l *lockedLog) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, b...)
	return len(b), nil
}

func (l *lockedLog) records() (all []Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for line := range bytes.Lines(l.text) {
		var r Record
		Check(json.Unmarshal(line, &r))
		all = append(all, r)
	}
	return all
}
