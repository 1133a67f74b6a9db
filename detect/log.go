package detect

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"
	"time"
)

const (
	// maxLoggedFrames and maxLoggedHolders keep a log line readable. The Finding has more.
	maxLoggedFrames  = 8
	maxLoggedHolders = 25
)

func logFinding(logger *slog.Logger, f *Finding, suppressed int64) {
	attrs := []slog.Attr{
		slog.String("kind", string(f.Kind)), slog.String("pool", f.Pool), slog.String("site", f.Site),
		slog.String("other_site", f.OtherSite), slog.String("scope", f.Scope), slog.String("shape", f.Shape),
		slog.Int64("count", f.Count), slog.Duration("duration", f.Duration), slog.String("fix", f.Fix),
		slog.String("holders", describeHolders(f.Holders)), slog.String("stack", describeStack(f)),
		slog.Int64("suppressed", suppressed),
	}
	emit(logger, slog.LevelWarn, f.Message, attrs...)
}

// emit logs those attributes that are not zero.
func emit(logger *slog.Logger, level slog.Level, message string, attrs ...slog.Attr) {
	attrs = slices.DeleteFunc(attrs, func(a slog.Attr) bool {
		v := a.Value.Any()
		return v == "" || v == int64(0) || v == time.Duration(0)
	})
	logger.LogAttrs(context.Background(), level, "poolwatch: "+message, attrs...)
}

// inform logs something that is no finding.
func (d *Detector) inform(level slog.Level, message string, attrs ...slog.Attr) {
	logger := d.config.Load().logger()
	attrs = append(attrs, slog.String("pool", d.pool.Name()))
	d.deliver(&d.logs, func() { emit(logger, level, message, attrs...) })
}

// Blinded says that pins cannot be reported.
func (d *Detector) Blinded() {
	d.inform(slog.LevelWarn, "a driver wrapper around poolwatch hides IsValid, so returns to the pool cannot be seen "+
		"and no pins are reported; put that wrapper underneath poolwatch instead")
}

// describeStack lists the frames from the site outwards.
func describeStack(f *Finding) string {
	site := slices.IndexFunc(f.Stack, func(frame Frame) bool { return frame.Location() == f.Site })
	var lines []string
	for _, frame := range f.Stack[max(site, 0):] {
		if !frame.IsStandard() && !strings.HasSuffix(frame.Function, middlewareFrame) && len(lines) < maxLoggedFrames {
			lines = append(lines, path.Base(frame.Function)+" "+frame.Short())
		}
	}
	return strings.Join(lines, " < ")
}

// describeHolders lists like holders as one, by the oldest. Past the limit it
// adds only those of lines not yet named.
func describeHolders(holders []Holder) string {
	likeness := func(h Holder) Holder { return Holder{Kind: h.Kind, Site: h.Site, Doing: h.Doing, Shape: h.Shape} }
	counts := map[Holder]int{}
	for _, h := range holders {
		counts[likeness(h)]++
	}
	var lines []string
	named, rest := map[string]bool{}, len(holders)
	for _, h := range holders {
		n := counts[likeness(h)]
		if n == 0 || len(lines) >= maxLoggedHolders && named[h.Site] {
			continue
		}
		delete(counts, likeness(h))
		named[h.Site], rest = true, rest-n
		if n == 1 {
			lines = append(lines, h.String())
		} else {
			lines = append(lines, fmt.Sprintf("%d like the oldest: %v", n, h))
		}
	}
	if rest > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", rest))
	}
	return strings.Join(lines, " | ")
}

// String describes the holder in one line.
func (h Holder) String() string {
	var b strings.Builder
	b.WriteString(h.Kind)
	part := func(prefix, text string) {
		if text != "" {
			b.WriteString(prefix + text)
		}
	}
	part(" from ", h.Site)
	part(" in ", h.Scope)
	fmt.Fprintf(&b, ", held %v, idle %v", brief(h.Age), brief(h.Idle))
	part(", now ", h.Doing)
	part(", last ran ", h.Shape)
	return b.String()
}
