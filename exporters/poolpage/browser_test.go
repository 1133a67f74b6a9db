package poolpage_test

import (
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/exporters/poolpage"
	"github.com/poolwatch/poolwatch/internal/watchtest"
)

func shows(text string) string {
	return "document.body.innerText.includes(" + strconv.Quote(text) + ")"
}

const openAll = `document.querySelectorAll("details").forEach(d => d.open = true)`

func TestUsersTextStaysTextInChromium(t *testing.T) {
	const (
		name   = `</title></script>"'><img src=x onerror=alert(1)>&pool=#{{.}}`
		column = `<script>alert(2)</script><iframe>`
	)
	scope := `</bdi></td><embed src=x>` + strings.Repeat("w", 150)
	dsn := watchtest.Postgres(t).DSN
	hold := func(name string) {
		db := watchtest.Open(t, dsn, poolwatch.WithName(name), poolwatch.WithIdleThreshold(time.Millisecond))
		db.SetMaxOpenConns(1)
		ctx, end := poolwatch.StartScope(t.Context(), scope)
		t.Cleanup(end)
		must(t, undo(t)(beginInMarkupFile(ctx, db.DB)).Commit())
		_, err := undo(t)(beginInMarkupFile(ctx, db.DB)).Exec(`SELECT "` + column + `" FROM (SELECT 1) t ("` + column + `")`)
		must(t, err)
	}
	hold(name)
	server := httptest.NewServer(poolpage.Handler())
	defer server.Close()
	b := openBrowser(t, server.URL+"/debug/pools")

	// The first pool came with the page, and this one comes with a refresh.
	hold(name + " again")
	b.await(shows(name+" again") + ` && document.querySelector("article .kind") !== null`)
	b.eval(openAll)
	for _, text := range []string{name, scope, column, markupFile} {
		b.expect(shows(text), true)
	}
	const elements = `document.querySelectorAll("img, iframe, embed, script, [onerror]").length`
	b.expect(elements, 1.0) // the page's own script

	for _, width := range []int{340, 1280} {
		b.resize(width, 700)
		b.expect(`document.documentElement.scrollWidth <= document.documentElement.clientWidth`, true)
	}
	for scheme, want := range map[string]string{"light": "rgb(243, 245, 248)", "dark": "rgb(14, 18, 24)"} {
		b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}}, new(any))
		b.expect(`getComputedStyle(document.body).backgroundColor`, want)
	}
	b.expect(`performance.getEntriesByType("resource").every(r => r.name === location.href)`, true)

	b.eval(`document.querySelector(".chip").click()`)
	b.await(`document.readyState === "complete" && document.title.endsWith(` + strconv.Quote(name) + `)`)
	b.expect(`document.querySelectorAll(".pool").length`, 1.0)
	b.expect(elements, 1.0)
	if len(b.complaints) > 0 {
		t.Error(b.complaints)
	}
}

func TestRefreshKeepsTheReadersPlace(t *testing.T) {
	quiet := poolwatch.WithIdleThreshold(time.Hour)
	first := watchtest.OpenDB(t, fake{}, poolwatch.WithName("first"), quiet)
	db := watchtest.OpenDB(t, fake{}, poolwatch.WithName("second"), quiet)
	undo(t)(first.Begin())
	site := watchtest.NextLine()
	tx := undo(t)(db.Begin())
	server := httptest.NewServer(http.StripPrefix("/debug/pools/", poolpage.Handler()))
	defer server.Close()
	b := openBrowser(t, server.URL+"/debug/pools/")
	b.resize(1100, 300)

	b.eval(`var line = document.querySelector('[data-key="` + site + `"]'), mark = line.querySelector("mark")
		line.querySelector("details").open = true
		getSelection().selectAllChildren(mark)
		mark.scrollIntoView({block: "center"})
		var age = line.querySelector(".age").textContent, place = mark.getBoundingClientRect().top`)
	kept := func() {
		t.Helper()
		b.expect(`line.isConnected && line.querySelector("details").open`, true)
		contains(t, b.eval(`getSelection().toString()`).(string), site)
		b.expect(`scrollY > 0 && Math.abs(mark.getBoundingClientRect().top - place) < 2`, true)
	}
	b.await(`line.querySelector(".age").textContent !== age`)
	kept()

	// The pool fills, and overtakes the other.
	db.SetMaxOpenConns(1)
	b.await(`document.querySelector(".pool.full:first-child h2")?.textContent === "second"`)
	kept()

	// The holder ends: its stack stays for as long as it is being read.
	must(t, tx.Commit())
	b.await(`line.classList.contains("gone")`)
	kept()
	b.eval(`line.querySelector("details").open = false; getSelection().empty()`)
	b.await(`!line.isConnected`)
	b.expect(shows(path.Base(site)), true) // among the heaviest lines

	if len(b.complaints) > 0 {
		t.Error(b.complaints)
	}
	server.Close()
	b.await(`document.getElementById("status").textContent.startsWith("Stale since")`)
	b.expect(shows("second"), true)
}
