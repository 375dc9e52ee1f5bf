// Package sppctl drives spp-ctl, the REST front of Soft Patch Panel: a client, and a pure planner
// of the calls that take a secondary from one state to another.
//
// It is written for SPP 18.08.4 to 20.02.
package sppctl

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"time"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
)

// The ports of spp-ctl. Whatever connects to PrimaryPort is taken for the primary, so never probe it.
const (
	PrimaryPort   = 5555
	SecondaryPort = 6666
	APIPort       = 7777
)

// maxReply is twice what a process can send to spp-ctl.
const maxReply = 64 << 10

// Kind is a kind of process.
type Kind string

// The kinds of secondary.
const (
	Nfv    Kind = "nfv"
	Vf     Kind = "vf"
	Mirror Kind = "mirror"
	Pcap   Kind = "pcap"
)

// Secondary identifies a secondary process.
type Secondary struct {
	Kind Kind
	ID   int
}

func (s Secondary) path() string { return fmt.Sprintf("/%ss/%d", s.Kind, s.ID) }

// The ways in which a request fails. Their texts hold no address or time, so they can stand in a status.
var (
	ErrUnreachable = errors.New("no connection to spp-ctl")
	ErrTimeout     = errors.New("no answer in time")
	ErrAbsent      = errors.New("the process has not connected to spp-ctl")
	// ErrDead also covers a value that spp-ctl finds invalid, which gets the same answer.
	ErrDead    = errors.New("spp-ctl has lost the process")
	ErrRefused = errors.New("refused")
)

// The transport has no proxy. Connections are not kept, since a pod's address passes to other pods.
var httpClient = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: maxReply},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Client calls one spp-ctl.
type Client struct {
	Address netip.AddrPort
	// Timeout bounds each request. spp-ctl itself would wait for a process for ever.
	Timeout time.Duration
}

// Ping asks for a secondary that cannot exist, which spp-ctl answers without waiting on any process.
func (c Client) Ping(ctx context.Context) error {
	if err := c.do(ctx, http.MethodGet, Secondary{Kind: Nfv}.path(), nil, nil); !errors.Is(err, ErrAbsent) {
		return err
	}
	return nil
}

// Sweep makes spp-ctl forget dead secondaries, which it does while it lists the processes.
func (c Client) Sweep(ctx context.Context) error {
	return c.do(ctx, http.MethodGet, "/processes", nil, nil)
}

// Counters are the packets that nfvs have moved through one port, since the primary started or was last cleared.
// No other secondary counts, and nothing writes the rx_drop that a ring also has.
type Counters struct {
	ID     int    `json:"id"`
	Rx     uint64 `json:"rx"`
	Tx     uint64 `json:"tx"`
	TxDrop uint64 `json:"tx_drop"`
}

// PrimaryStatus is what the primary says of itself.
type PrimaryStatus struct {
	PhyPorts  []Counters `json:"phy_ports"`
	RingPorts []Counters `json:"ring_ports"`
}

// Primary reads the primary's status. No other call shows whether it runs, as a dead one stays in the list of processes.
func (c Client) Primary(ctx context.Context) (*PrimaryStatus, error) {
	status := &PrimaryStatus{}
	if err := c.do(ctx, http.MethodGet, "/primary/status", nil, status); err != nil {
		return nil, err
	}
	return status, nil
}

// Get reads the state of a secondary.
func (c Client) Get(ctx context.Context, s Secondary) (*v1.Response, error) {
	response := &v1.Response{}
	if err := c.do(ctx, http.MethodGet, s.path(), nil, response); err != nil {
		return nil, err
	}
	// An empty answer must not pass for a process that has lost its state.
	if int(response.ClientID) != s.ID {
		return nil, fmt.Errorf("the answer for client id %d is that of %d", s.ID, response.ClientID)
	}
	return response, nil
}

// Send makes one call. Success proves nothing about an nfv, whose failures spp-ctl hides.
func (c Client) Send(ctx context.Context, s Secondary, call Call) error {
	method, path, body := call.request()
	return c.do(ctx, method, s.path()+path, body, nil)
}

func (c Client) do(ctx context.Context, method, path string, body *requestBody, into any) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body) // strings and numbers cannot fail
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+c.Address.String()+"/v1"+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := httpClient.Do(request)
	if err != nil {
		return broken(ctx)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	if err != nil {
		return broken(ctx)
	}
	return decode(response.StatusCode, reply, into)
}

func broken(ctx context.Context) error {
	if ctx.Err() != nil {
		return ErrTimeout
	}
	return ErrUnreachable
}

func decode(code int, reply []byte, into any) error {
	switch {
	case len(reply) > maxReply:
		return fmt.Errorf("the answer is longer than %d bytes", maxReply)
	case code == http.StatusNotFound && bytes.HasSuffix(bytes.TrimSpace(reply), []byte(" not found.")):
		return ErrAbsent
	case code == http.StatusInternalServerError:
		return ErrDead
	case code != http.StatusOK && code != http.StatusNoContent:
		return fmt.Errorf("%w with %d %.200q", ErrRefused, code, strings.TrimSpace(string(reply)))
	case into != nil && json.Unmarshal(reply, into) != nil:
		return fmt.Errorf("cannot read the answer %.80q", reply)
	}
	return nil
}
