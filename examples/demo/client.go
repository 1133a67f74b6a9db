package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// client makes the shop's requests, and counts them.
type client struct {
	url          string
	http         http.Client
	sent, failed atomic.Int64
}

func newClient(url string) *client {
	return &client{url: url, http: http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
}

// send makes a request such as "GET /orders", and reports whether it succeeded.
func (c *client) send(ctx context.Context, format string, args ...any) bool {
	method, path, _ := strings.Cut(fmt.Sprintf(format, args...), " ")
	ok := c.succeeds(ctx, method, path)
	if ctx.Err() == nil {
		c.sent.Add(1)
		if !ok {
			c.failed.Add(1)
		}
	}
	return ok
}

func (c *client) succeeds(ctx context.Context, method, path string) bool {
	req, err := http.NewRequestWithContext(ctx, method, c.url+path, nil)
	if err != nil {
		return false
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK
}

// burst makes n requests at once. The format takes each one's number, from 1.
func (c *client) burst(ctx context.Context, n int, format string) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { c.send(ctx, format, i+1) })
	}
	wg.Wait()
}

// pause waits for d, and reports whether ctx is still live.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
