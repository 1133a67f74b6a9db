package topology_test

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// fault is what becomes of a client's message.
type fault int

const (
	pass      fault = iota
	cutBefore       // the connection closes, and the server never sees the message
	cutAfter        // the server answers, and the connection closes in place of the answer
	mute            // the server gets the message, and the client hears nothing ever again
)

// filter decides on each message after the start-up, and may change its body in
// place. Calls for different connections overlap.
type filter func(kind byte, body []byte) fault

// proxy relays connections to the test's server, and changes or loses an exact message.
type proxy struct {
	// dsn reaches the server through the proxy.
	dsn string

	filter filter
	epoch  atomic.Int64 // connections of an earlier one are black-holed
}

// startProxy puts a proxy in front of the server that the URL names. The filter may be nil.
func startProxy(t testing.TB, dsn string, filter filter) *proxy {
	t.Helper()
	u, err := url.Parse(dsn)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	target, query := u.Host, u.Query()
	query.Set("sslmode", "disable")
	u.Host, u.RawQuery = listener.Addr().String(), query.Encode()
	p := &proxy{dsn: u.String(), filter: filter}

	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			relays.Go(func() { p.relay(t.Context(), client, target) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		relays.Wait()
	})
	return p
}

// blackHole makes the connections open now drop all that their clients send, as
// a NAT does that has forgotten them. New ones work.
func (p *proxy) blackHole() { p.epoch.Add(1) }

func (p *proxy) relay(ctx context.Context, client net.Conn, target string) {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	epoch := p.epoch.Load()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	answers := &answers{client: client}
	go func() {
		defer client.Close()
		_, _ = io.Copy(answers, server)
	}()

	for kindLen := 0; ; kindLen = 1 { // the start-up message has no kind
		message, err := readMessage(client, kindLen)
		if err != nil {
			return
		}
		if p.epoch.Load() != epoch {
			continue
		}
		if kindLen > 0 && p.filter != nil {
			if f := p.filter(message[0], message[kindLen+lengthLen:]); f == cutBefore {
				return
			} else if f != pass {
				answers.fault.Store(int64(f))
			}
		}
		if _, err := server.Write(message); err != nil {
			_, _ = io.Copy(io.Discard, client) // until the server's last words are delivered
			return
		}
	}
}

// lengthLen is the size of a message's length, which counts itself.
const lengthLen = 4

func readMessage(r io.Reader, kindLen int) ([]byte, error) {
	head := make([]byte, kindLen+lengthLen)
	if _, err := io.ReadFull(r, head); err != nil {
		return nil, err
	}
	body := make([]byte, binary.BigEndian.Uint32(head[kindLen:])-lengthLen)
	_, err := io.ReadFull(r, body)
	return append(head, body...), err
}

// answers writes to the client until there is a fault.
type answers struct {
	client net.Conn
	fault  atomic.Int64
}

func (a *answers) Write(b []byte) (int, error) {
	switch fault(a.fault.Load()) {
	case cutAfter:
		return 0, net.ErrClosed
	case mute:
		return len(b), nil
	default:
		return a.client.Write(b)
	}
}
