package detect

import (
	"net/http"
	"net/url"

	"github.com/poolwatch/poolwatch/instrument"
)

// maxMuxDepth bounds the descent through muxes, one of which may hold itself.
const maxMuxDepth = 8

// route is enough of a request to find its pattern again. Only the handler's own
// goroutine may read Request.Pattern, and a finding can come before that
// goroutine has run any query. It is never emitted.
type route struct {
	mux                         *http.ServeMux // nil if another handler comes next
	method, host, path, rawPath string
	matched                     string // by a mux further out
}

func routeOf(mux *http.ServeMux, r *http.Request) route {
	if mux == nil || r.URL == nil {
		return route{matched: r.Pattern}
	}
	return route{mux, r.Method, r.Host, r.URL.Path, r.URL.RawPath, r.Pattern}
}

func (rt *route) pattern() string {
	r := &http.Request{Method: rt.method, Host: rt.host, URL: &url.URL{Path: rt.path, RawPath: rt.rawPath}}
	pattern := rt.matched
	for mux, depth := rt.mux, 0; mux != nil && depth < maxMuxDepth; depth++ {
		var h http.Handler
		h, pattern = mux.Handler(r)
		mux, _ = h.(*http.ServeMux)
	}
	return pattern
}

// nameOf returns the name of the tag's scope, as far as it is known.
func nameOf(tag instrument.Tag) string {
	name := tag.Scope.Name()
	if name == "" && tag.Scope != nil { // only a request can be without one
		return tag.Scope.Notes.(*scope).request.route.pattern()
	}
	return name
}
