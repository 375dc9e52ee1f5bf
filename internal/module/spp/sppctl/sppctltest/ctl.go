// Package sppctltest has stand-ins for spp-ctl and for SPP's processes. They speak its REST API and
// its text commands, with the quirks of its source of June 2020, and move no packets.
package sppctltest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
)

const (
	messageSize = 32 << 10
	kindPrimary = "primary"
)

// Ctl is a stand-in for spp-ctl.
type Ctl struct {
	primaries, secondaries, api net.Listener
	server                      *http.Server
	closed                      chan struct{}

	mu sync.Mutex
	// peers are in the order in which they first connected.
	peers []*peer
	// requests are logged as "METHOD /path".
	requests []string
	// thawed is nil, or open while the API hangs.
	thawed chan struct{}
	held   atomic.Int32
}

// peer is a connected process. It gets one command at a time, and may take for ever over it.
type peer struct {
	kind string
	id   int
	conn net.Conn
	turn sync.Mutex
}

func (p *peer) ask(command string) ([]byte, error) {
	p.turn.Lock()
	defer p.turn.Unlock()
	if _, err := io.WriteString(p.conn, command); err != nil {
		return nil, err
	}
	reply := make([]byte, messageSize)
	n, err := p.conn.Read(reply)
	return reply[:n], err
}

// Listen serves on spp-ctl's own ports of an address.
func Listen(ctx context.Context, address netip.Addr) (*Ctl, error) {
	return listen(ctx, address, sppctl.PrimaryPort, sppctl.SecondaryPort, sppctl.APIPort)
}

// ListenLocally serves on free ports of the loopback address.
func ListenLocally(ctx context.Context) (*Ctl, error) {
	return listen(ctx, netip.MustParseAddr("127.0.0.1"), 0, 0, 0)
}

func listen(ctx context.Context, address netip.Addr, ports ...uint16) (*Ctl, error) {
	var listeners []net.Listener
	for _, port := range ports {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", netip.AddrPortFrom(address, port).String())
		if err != nil {
			for _, opened := range listeners {
				err = errors.Join(err, opened.Close())
			}
			return nil, err
		}
		listeners = append(listeners, listener)
	}
	c := &Ctl{primaries: listeners[0], secondaries: listeners[1], api: listeners[2], closed: make(chan struct{})}
	c.server = &http.Server{Handler: c.routes(), ReadHeaderTimeout: time.Minute}
	go c.server.Serve(c.api) //nolint:errcheck // ends with Close
	go c.accept(c.primaries, func(p *peer) bool { p.kind = kindPrimary; return true })
	go c.accept(c.secondaries, identify)
	return c, nil
}

// Address is that of the REST API.
func (c *Ctl) Address() netip.AddrPort { return netip.MustParseAddrPort(c.api.Addr().String()) }

// Dial connects as a process would to the primary's port, or to that of the secondaries.
func (c *Ctl) Dial(ctx context.Context, primary bool) (net.Conn, error) {
	listener := c.secondaries
	if primary {
		listener = c.primaries
	}
	return new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
}

// Close ends the stand-in as a kill would.
func (c *Ctl) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.closed)
	for _, p := range c.peers {
		p.conn.Close()
	}
	return errors.Join(c.server.Close(), c.primaries.Close(), c.secondaries.Close())
}

// Hang makes the API accept requests and answer none, until resume is called.
func (c *Ctl) Hang() (resume func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	thawed := make(chan struct{})
	c.thawed = thawed
	return sync.OnceFunc(func() { close(thawed) })
}

// Held counts the requests that hang now, and whose clients still wait.
func (c *Ctl) Held() int { return int(c.held.Load()) }

// Requests returns all that have come in.
func (c *Ctl) Requests() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.requests)
}

func (c *Ctl) accept(listener net.Listener, greet func(*peer) bool) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		if p := (&peer{conn: conn}); !greet(p) || !c.admit(p) {
			conn.Close()
		}
	}
}

func identify(p *peer) bool {
	reply, err := p.ask("_get_client_id")
	var hello outcome
	if err != nil || json.Unmarshal(reply, &hello) != nil {
		return false
	}
	p.kind, p.id = hello.ProcessType, hello.ClientID
	return p.id != 0
}

// admit lets a repeated id displace the earlier process.
func (c *Ctl) admit(p *peer) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-c.closed:
		return false
	default:
	}
	if i := slices.IndexFunc(c.peers, func(old *peer) bool { return old.id == p.id }); i >= 0 {
		c.peers[i].conn.Close()
		c.peers[i] = p
	} else {
		c.peers = append(c.peers, p)
	}
	return true
}

func (c *Ctl) connected() []*peer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.peers)
}

func (c *Ctl) forget(p *peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.peers = slices.DeleteFunc(c.peers, func(other *peer) bool { return other == p })
}
