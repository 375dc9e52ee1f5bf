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

const redialPeriod = 20 * time.Millisecond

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
	memory *memory
	// captured is the port of a pcap.
	captured string

	mu      sync.Mutex
	model   model
	history []Step
	failing string
	thawed  chan struct{}
}

// Step is a command other than a query, and what followed from it.
type Step struct {
	Command string
	Done    bool
	Paths   []string
}

// NewSecondary starts a secondary of this primary, or fails as that would. Its first lcore only serves commands.
// Of the arguments it reads only a pcap's port.
func (p *Process) NewSecondary(s sppctl.Secondary, lcores []int, args ...string) (secondary *Process, err error) {
	if s.ID >= maxLcores || slices.Max(lcores) >= maxLcores {
		return nil, fmt.Errorf("the client id and the lcores must be below %d", maxLcores)
	}
	secondary = &Process{kind: string(s.Kind), id: s.ID, lcores: lcores, memory: p.memory}
	if s.Kind == sppctl.Pcap {
		if secondary.captured, err = capturedPort(p.memory, args); err != nil {
			return nil, err
		}
	}
	secondary.Forget()
	return secondary, nil
}

// Forget makes a secondary lose its state and keep its connection.
func (p *Process) Forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch sppctl.Kind(p.kind) {
	case sppctl.Nfv:
		p.model = newNfv(p.memory)
	case sppctl.Pcap:
		p.model = &pcap{port: p.captured, writes: len(p.lcores) > 2}
	default:
		p.model = newWorkers(p.memory, p.kind == string(sppctl.Mirror), p.lcores[1:])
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

// Carry sends so many packets down each path of a secondary, and drops so many more. Only an nfv counts them for the primary.
func (p *Process) Carry(sent, dropped uint64) {
	if p.kind != string(sppctl.Nfv) {
		return
	}
	for _, path := range p.Paths() {
		src, dst, _ := strings.Cut(path, ">")
		p.memory.count(src, sppctl.Counters{Rx: sent + dropped})
		p.memory.count(dst, sppctl.Counters{Tx: sent, TxDrop: dropped})
	}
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
		return p.memory.answer(command)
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

func encode(value any) []byte {
	data, _ := json.Marshal(value) // plain structs cannot fail
	return data
}
