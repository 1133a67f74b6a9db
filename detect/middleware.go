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

// request is the scope of an HTTP request, and the copy of it that the handler gets.
type request struct {
	scope
	inner  http.Request
	writer http.ResponseWriter // only the goroutine that ends the scope uses it
	route  route
}

func (m *middleware) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s := &request{writer: w, route: routeOf(m.mux, r)}
	s.request = s
	s.begin(r.Context(), instrument.ScopeLimit() > 0 && !asksForStream(r))
	s.inner = *r.WithContext(&s.scope)
	s.state.Begin("", &s.inner.Pattern)
	defer s.finish(r)
	m.next.ServeHTTP(w, &s.inner)
}

func (s *request) finish(outer *http.Request) {
	// Outer middleware reads the route, and the server removes uploaded files, on its own copy.
	if outer.Pattern != s.inner.Pattern {
		outer.Pattern = s.inner.Pattern
	}
	if outer.MultipartForm != s.inner.MultipartForm {
		outer.MultipartForm = s.inner.MultipartForm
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
	kind := s.request.writer.Header().Get("Content-Type")
	return asksForStream(&s.request.inner) || strings.HasPrefix(kind, eventStream)
}
