package main

import (
	"net/http"
	"sync/atomic"
	"time"
)

// provider is the payment service that the shop calls.
type provider struct {
	slowUntil atomic.Pointer[time.Time]
}

// hang keeps every answer back until d from now.
func (p *provider) hang(d time.Duration) { p.slowUntil.Store(new(time.Now().Add(d))) }

func (p *provider) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	delay := 40 * time.Millisecond
	if until := p.slowUntil.Load(); until != nil {
		delay = max(delay, time.Until(*until))
	}
	pause(r.Context(), delay)
}
