package detect

import (
	"net/http"
	"strings"

	"github.com/poolwatch/poolwatch/instrument"
)

// Middleware gives each request a scope, named by its route pattern. The
// ResponseWriter is passed on as it is, so all that it can do keeps working.
func Middleware(next http.Handler) http.Handler {
	if next == nil {
		next = http.DefaultServeMux // as for http.Server
	}
	mux, _ := next.(*http.ServeMux)
	return &middleware{next, mux}
}

// middleware is no closure, which inlining would name after the application.
type middleware struct {
	next http.Handler
	mux  *http.ServeMux // next, if it is one
}

const middlewareFrame = "/poolwatch/detect.(*middleware).ServeHTTP"

func (m *middleware) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s := newScope(r.Context(), instrument.ScopeLimit() > 0 && !asksForStream(r))
	inner := r.WithContext(s)
	s.request, s.writer = inner, w
	s.state.Begin("", &inner.Pattern)
	s.route = routeOf(m.mux, r)
	defer s.endRequest(r)
	m.next.ServeHTTP(w, inner)
}

func (s *scope) endRequest(outer *http.Request) {
	// Outer middleware reads the route, and the server removes uploaded files, on its own copy.
	if outer.Pattern != s.request.Pattern {
		outer.Pattern = s.request.Pattern
	}
	if outer.MultipartForm != s.request.MultipartForm {
		outer.MultipartForm = s.request.MultipartForm
	}
	if s.state.Name() == "" {
		s.state.SetName("unmatched")
	}
	s.end()
}

const eventStream = "text/event-stream"

func asksForStream(r *http.Request) bool {
	// Some clients offer h2c with every request.
	upgrade := r.Header.Get("Upgrade")
	return upgrade != "" && upgrade != "h2c" || strings.HasPrefix(r.Header.Get("Accept"), eventStream)
}

// streams reports whether the scope is open-ended by design, so that neither
// its length nor its repeats say anything.
func (s *scope) streams() bool {
	if s.request == nil {
		return false
	}
	kind := s.writer.Header().Get("Content-Type")
	return asksForStream(s.request) || strings.HasPrefix(kind, eventStream)
}
