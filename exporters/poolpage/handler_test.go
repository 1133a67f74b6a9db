package poolpage_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/poolwatch/poolwatch/exporters/poolpage"
)

func TestAnswersUnderAnyPrefix(t *testing.T) {
	const html, json, pprof = "text/html; charset=utf-8", "application/json", "application/octet-stream"
	h := poolpage.Handler()
	mux := http.NewServeMux()
	mux.Handle("/whole/", h)
	mux.Handle("/exact", h)
	mux.Handle("/a/b/", http.StripPrefix("/a/b", h))
	mux.Handle("/slash/", http.StripPrefix("/slash/", h))
	mux.Handle("/bare", http.StripPrefix("/bare", h))

	want := map[string]string{"/whole/json?format=html": html, "/whole/myjson": html, "/whole/?format=JSON": json}
	for _, prefix := range []string{"/whole/", "/exact", "/a/b/", "/slash/", "/bare"} {
		want[prefix], want[prefix+"?format=json"], want[prefix+"?format=pprof"] = html, json, pprof
		if strings.HasSuffix(prefix, "/") {
			want[prefix+"json"], want[prefix+"profile"] = json, pprof
		}
	}
	for target, contentType := range want {
		w := request(mux, http.MethodGet, target)
		if got := w.Header().Get("Content-Type"); w.Code != http.StatusOK || got != contentType {
			t.Errorf("%s: %d %s, want %s", target, w.Code, got, contentType)
		}
		if w.Header().Get("Content-Length") != strconv.Itoa(w.Body.Len()) || w.Header().Get("Cache-Control") != "no-store" {
			t.Errorf("%s: headers %v", target, w.Header())
		}
		contains(t, w.Header().Get("Content-Security-Policy"), "default-src 'none'", "script-src 'sha256-", "frame-ancestors 'none'")

		if w := request(mux, http.MethodHead, target); w.Code != http.StatusOK || w.Body.Len() > 0 || w.Header().Get("Content-Type") != contentType {
			t.Errorf("HEAD %s: %d with %d bytes", target, w.Code, w.Body.Len())
		}
	}
}

func TestRefusals(t *testing.T) {
	h := poolpage.Handler()
	for _, c := range []struct {
		method, target string
		status         int
		reason         string
	}{
		{http.MethodPost, "/", 405, "GET and HEAD"},
		{http.MethodDelete, "/json", 405, "GET and HEAD"},
		{http.MethodGet, "/?format=xml", 400, "html, json or pprof"},
		{http.MethodGet, "/?pool=nowhere", 404, "no open pool"},
		{http.MethodGet, "/profile?seconds=soon", 400, "1 to 3600"},
		{http.MethodGet, "/profile?seconds=0", 400, "1 to 3600"},
		{http.MethodGet, "/profile?seconds=3601", 400, "1 to 3600"},
	} {
		w := request(h, c.method, c.target)
		if w.Code != c.status || (w.Header().Get("Allow") == "GET, HEAD") != (c.status == 405) {
			t.Errorf("%s %s: %d %v, want %d", c.method, c.target, w.Code, w.Header(), c.status)
		}
		contains(t, w.Body.String(), c.reason)
	}
}

func TestNoPools(t *testing.T) {
	h := poolpage.Handler()
	contains(t, get(t, h, "/"), "No pool is open")
	contains(t, get(t, h, "/json"), `"pools":[]`)
}
