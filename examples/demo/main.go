// Command demo runs a small shop under load, stages its database incidents
// round after round, and prints what poolwatch finds.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/examples/demo/shop"
)

const anyLoopbackPort = "127.0.0.1:0"

func main() {
	duration := flag.Duration("for", 0, "how long to run, such as 5s (default: until interrupted)")
	listen := flag.String("listen", anyLoopbackPort, "the `address` of /metrics and /debug/pools/; port 0 is any free one")
	sqlite := flag.Bool("sqlite", false, "use embedded SQLite even if there is a PostgreSQL")
	flag.Parse()
	if flag.NArg() > 0 || *duration < 0 {
		fmt.Fprintln(os.Stderr, "demo: it takes only these flags, and -for cannot be negative")
		flag.PrintDefaults()
		os.Exit(2)
	}

	signal.Ignore(syscall.SIGPIPE) // "demo | head" must clean up too
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	var undo cleanup
	err := run(ctx, *duration, *listen, *sqlite, &undo)
	if ctx.Err() != nil {
		err = nil // an interrupted start is no failure
	}
	if err := errors.Join(err, undo.run()); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, duration time.Duration, listen string, sqlite bool, undo *cleanup) error {
	monitorURL, err := serve(listen, monitor(), undo)
	if err != nil {
		return fmt.Errorf("-listen: %w", err)
	}
	db, err := openDatabase(ctx, sqlite, undo)
	if err != nil {
		return err
	}
	payments := new(provider)
	paymentsURL, err := serve(anyLoopbackPort, payments, undo)
	if err != nil {
		return err
	}

	// A real service would leave findings to its log. The demo prints them more briefly.
	out := newReport(os.Stdout)
	store, err := shop.Open(
		shop.Config{Primary: db.primary, Replica: db.replica, ServerLimit: db.serverLimit, PaymentsURL: paymentsURL},
		poolwatch.WithLogger(slog.New(slog.DiscardHandler)), poolwatch.WithFindingHandler(out.finding))
	if err != nil {
		return err
	}
	undo.close(store)

	handler := store.Handler()
	if os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") != "" {
		if err := startOTLP(ctx, monitorURL, undo); err != nil {
			return err
		}
		handler = traced(handler)
	}
	shopURL, err := serve(anyLoopbackPort, handler, undo)
	if err != nil {
		return err
	}

	out.header(db, monitorURL, duration)
	if duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, duration)
		defer cancel()
	}
	load := newClient(shopURL)
	(&script{client: load, db: db, shop: store, payments: payments, out: out}).play(ctx)
	out.summary(load)
	return nil
}

// serve serves h until the clean-up, and returns its URL.
func serve(address string, h http.Handler, undo *cleanup) (string, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: h, ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends with ErrServerClosed
	undo.close(server)
	return "http://" + listener.Addr().String(), nil
}
