package pooltest

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/poolwatch/poolwatch/detect"
)

// describe gives full paths, which editors and terminals can follow.
func describe(f detect.Finding) string {
	var b strings.Builder
	fmt.Fprintf(&b, "pooltest: %s: %s", f.Kind, f.Message)
	if f.Shape != "" {
		fmt.Fprintf(&b, "\nsql: %s", f.Shape)
	}
	site := slices.IndexFunc(f.Stack, func(frame detect.Frame) bool { return frame.Location() == f.Site })
	for _, frame := range f.Stack[max(site, 0):] {
		if !frame.IsStandard() {
			fmt.Fprintf(&b, "\n  at %s (%s)", frame.Location(), path.Base(frame.Function))
		}
	}
	fmt.Fprintf(&b, "\nfix: %s", f.Fix)
	return b.String()
}
