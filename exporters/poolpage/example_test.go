package poolpage_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/poolwatch/poolwatch/exporters/poolpage"
)

func ExampleHandler() {
	admin := http.NewServeMux()
	admin.Handle("/debug/pools/", poolpage.Handler())

	for _, path := range []string{"/debug/pools/", "/debug/pools/json", "/debug/pools/profile"} {
		w := httptest.NewRecorder()
		admin.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Println(path, w.Code, w.Header().Get("Content-Type"))
	}
	// Output:
	// /debug/pools/ 200 text/html; charset=utf-8
	// /debug/pools/json 200 application/json
	// /debug/pools/profile 200 application/octet-stream
}
