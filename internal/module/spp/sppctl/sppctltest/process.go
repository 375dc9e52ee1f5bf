package sppctltest

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
)

const (
	redialPeriod = 20 * time.Millisecond
	// These are the ports that the primary has.
	nics  = 2
	rings = 10
)

// outcome is an answer in the form of a vf, mirror or pcap. An nfv uses it only to say who it is.
type outcome struct {
	Results     []result        `json:"results"`
	Info        json.RawMessage `json:"info,omitempty"`
	ClientID    int             `json:"client_id,omitempty"`
	ProcessType string          `json:"process_type,omitempty"`
}

type result struct {
	Result  string   `json:"result"`
	Details *details `json:"error_details,omitempty"`
}

type details struct {
	Message string `json:"message"`
}

type identity struct {
	ClientID    int `json:"client-id"`
	MasterLcore int `json:"master-lcore"`
}

// model is the memory of one kind of process.
type model interface {
	// run reports whether the command was carried out.
	run(words []string) bool
	status(identity) []byte
	// paths lists the ways that packets take now.
	paths() []string
}

// Process is a stand-in for spp_primary or for a secondary.
type Process struct {
	kind   string
	id     int
	lcores []int

	mu       sync.Mutex
	model    model
	history  []Step
	failing  string
	thawed   chan struct{}
	counters sppctl.Counters
}

// Step is a command other than a query, and what followed from it.
type Step struct {
	Command string
	Done    bool
	Paths   []string
}

// NewPrimary returns a primary.
func NewPrimary() *Process { return &Process{kind: kindPrimary} }

// NewSecondary returns a secondary. Its first lcore only serves commands.
func NewSecondary(s sppctl.Secondary, lcores ...int) *Process {
	p := &Process{kind: string(s.Kind), id: s.ID, lcores: lcores}
	p.Forget()
	return p
}

// Forget makes a secondary lose its state and keep its connection.
func (p *Process) Forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch sppctl.Kind(p.kind) {
	case sppctl.Nfv:
		p.model = newNfv()
	case sppctl.Pcap:
		p.model = &pcap{}
	default:
		p.model = newWorkers(p.kind == string(sppctl.Mirror), p.lcores[1:])
	}
}

// Fail makes the commands with this prefix fail. An empty prefix ends that.
func (p *Process) Fail(prefix string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failing = prefix
}

// Hang makes the process answer nothing until resume is called.
func (p *Process) Hang() (resume func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	thawed := make(chan struct{})
	p.thawed = thawed
	return sync.OnceFunc(func() { close(thawed) })
}

// Count sets the counters that a primary gives for each of its ports.
func (p *Process) Count(counters sppctl.Counters) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.counters = counters
}

// History returns the steps so far.
func (p *Process) History() []Step {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.history)
}

// Commands returns those of the history.
func (p *Process) Commands() []string {
	var commands []string
	for _, step := range p.History() {
		commands = append(commands, step.Command)
	}
	return commands
}

// Paths lists the ways that packets take through a secondary now, each as "from>to".
func (p *Process) Paths() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.model.paths()
}

// Run serves spp-ctl, and dials again whenever it goes, until the process is told to exit or ctx ends.
func (p *Process) Run(ctx context.Context, dial func(context.Context) (net.Conn, error)) {
	for {
		if conn, err := dial(ctx); err == nil && p.serve(ctx, conn) {
			return
		}
		if !guard.Sleep(ctx, redialPeriod) {
			return
		}
	}
}

func (p *Process) serve(ctx context.Context, conn net.Conn) (exited bool) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	buffer := make([]byte, messageSize)
	for {
		n, err := conn.Read(buffer)
		if err != nil || !p.awake(ctx) {
			return false
		}
		command := string(buffer[:n])
		if _, err := conn.Write(p.answer(command)); err != nil || command == "exit" {
			return command == "exit"
		}
	}
}

func (p *Process) awake(ctx context.Context) bool {
	p.mu.Lock()
	thawed := p.thawed
	p.mu.Unlock()
	if thawed != nil {
		select {
		case <-thawed:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

func (p *Process) answer(command string) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	success := []result{{Result: "success"}}
	switch {
	case p.kind == kindPrimary:
		return p.answerAsPrimary(command)
	case command == "_get_client_id":
		return encode(outcome{Results: success, ClientID: p.id, ProcessType: p.kind})
	case command == "status" && p.kind == string(sppctl.Nfv):
		return p.model.status(identity{p.id, p.lcores[0]})
	case command == "status":
		return encode(outcome{Results: success, Info: p.model.status(identity{p.id, p.lcores[0]})})
	}
	done := command == "exit" || (p.failing == "" || !strings.HasPrefix(command, p.failing)) && p.model.run(strings.Fields(command))
	p.history = append(p.history, Step{command, done, p.model.paths()})
	switch {
	case p.kind == string(sppctl.Nfv):
		return fmt.Appendf(nil, `{"result":%q}`, map[bool]string{true: "succeeded", false: "failed"}[done])
	case done:
		return encode(outcome{Results: success})
	}
	return encode(outcome{Results: []result{{"error", &details{"error occur"}}}})
}

func (p *Process) answerAsPrimary(command string) []byte {
	if command == "clear" {
		p.counters = sppctl.Counters{}
	}
	var phy, ring []string
	for id, c := 0, p.counters; id < rings; id++ {
		if id < nics {
			phy = append(phy, fmt.Sprintf(`{"id":%d,"rx":%d,"tx":%d,"tx_drop":%d,"eth":"02:00:00:00:00:0%[1]d"}`, id, c.Rx, c.Tx, c.TxDrop))
		}
		ring = append(ring, fmt.Sprintf(`{"id":%d,"rx":%d,"rx_drop":%d,"tx":%d,"tx_drop":%d}`, id, c.Rx, c.RxDrop, c.Tx, c.TxDrop))
	}
	return fmt.Appendf(nil, `{"lcores":[1],"phy_ports":[%s],"ring_ports":[%s]}`, strings.Join(phy, ","), strings.Join(ring, ","))
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // plain structs cannot fail
	return data
}
