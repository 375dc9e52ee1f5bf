// Package spp turns an Spp into processes, pods and network objects, and judges nodes for them.
// It has no client or clock.
package spp

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp/eal"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Role is a kind of process.
type Role string

// The roles, in the order in which they start.
const (
	Ctl     Role = "ctl"
	Primary Role = "primary"
	Nfv          = Role(sppctl.Nfv)
	Vf           = Role(sppctl.Vf)
	Mirror       = Role(sppctl.Mirror)
	Pcap         = Role(sppctl.Pcap)
	App     Role = "app"
)

// Secondaries are the roles that have a client id.
var Secondaries = []Role{Nfv, Vf, Mirror, Pcap}

// Title is the role's name at the start of a sentence.
func (r Role) Title() string { return strings.ToUpper(string(r[:1])) + string(r[1:]) }

// Identity tells one process of a switch from the others.
type Identity struct {
	Role Role
	// Name is that of the entry in the spec.
	Name string
}

// Secondary is the process as spp-ctl knows it. Its ID is 0 unless it is a secondary.
func (i Identity) Secondary() sppctl.Secondary {
	if !slices.Contains(Secondaries, i.Role) {
		return sppctl.Secondary{}
	}
	_, digits, _ := strings.Cut(i.Name, ":")
	id, _ := strconv.Atoi(digits) // NewStack refuses a name without one
	return sppctl.Secondary{Kind: sppctl.Kind(i.Role), ID: id}
}

// String gives "Primary", "Nfv 1" or "App testpmd:1".
func (i Identity) String() string {
	switch id := i.Secondary().ID; {
	case id != 0:
		return fmt.Sprint(i.Role.Title(), " ", id)
	case i.Role == App:
		return "App " + i.Name
	}
	return i.Role.Title()
}

// Conflicts reports whether two processes have the same place at spp-ctl, or are the same app.
func (i Identity) Conflicts(other Identity) bool {
	if id := i.Secondary().ID; id != 0 {
		return id == other.Secondary().ID
	}
	return i.Role == other.Role && (i.Role != App || i.Name == other.Name)
}

// Process is one declared process.
type Process struct {
	Identity
	PodName string
	// Dependent marks a process that does not survive the primary.
	Dependent bool
	// Want is the declared state of a secondary.
	Want sppctl.State

	image     string
	lcores    numa.CPUSet
	socketMem eal.Megabytes
	command   func(vip string) []string
	// ownsMemory marks a DPDK primary. The others map its pages.
	ownsMemory bool
	capture    *capture
}

// Settings are the administrator's.
type Settings struct {
	// Namespace and Image are the manager's.
	Namespace string
	Image     wellknown.Image
	// CaptureRoot is the directory on each node below which captures are written.
	CaptureRoot string
	// MaxLcores and MaxPorts are RTE_MAX_LCORE and RTE_MAX_ETHPORTS of the DPDK in the images.
	MaxLcores, MaxPorts int
}

// Stack is an Spp with its processes worked out.
type Stack struct {
	*v1.Spp
	// Processes are in the order in which they start: ctl, the primary, and the rest.
	Processes []*Process
	// Omitted says which captures are left out, and why.
	Omitted error
	// Faults are what SPP would refuse or get wrong. A switch that was stored with some keeps running.
	Faults Faults

	settings Settings
}

// NewStack reads an Spp. It checks again what could do harm, since an object can be older than its CRD's rules.
func NewStack(object *v1.Spp, settings Settings) (*Stack, error) {
	s := read(object, settings)
	if slices.ContainsFunc(s.Faults, func(f Fault) bool { return f.rule == ruleReadable }) {
		return nil, condition.Blocked(v1.ReasonInvalidSpec, "%s", s.Faults)
	}
	return s, nil
}

// Check returns all faults of an Spp, even if no stack can be made of it.
func Check(object *v1.Spp, settings Settings) Faults { return read(object, settings).Faults }

func read(object *v1.Spp, settings Settings) *Stack {
	s := &Stack{Spp: object, settings: settings}
	spec := &object.Spec
	s.add(Identity{Ctl, string(spec.Ctl.Name)}, spec.Ctl.Image, nil).command = ctlCommand
	primary := s.add(Identity{Primary, string(spec.Primary.Name)}, spec.Primary.Image, &spec.Primary.EAL)
	primary.command, primary.ownsMemory = primaryCommand(&spec.Primary), true
	s.addSecondaries()
	for _, app := range spec.Apps {
		s.addApp(&app)
	}
	s.checkLcores()
	s.checkPorts()
	return s
}

// Exclusive reports whether the pods ask for CPUs of their own.
func (s *Stack) Exclusive() bool { return s.Spec.Pinning == v1.PinningExclusive }

// CaptureRoot is that of the settings with which the stack was made.
func (s *Stack) CaptureRoot() string { return s.settings.CaptureRoot }

// unreadable notes a fault with which no pods can be made.
func (s *Stack) unreadable(name, format string, args ...any) {
	s.fault(name, ruleReadable, "%.70q %s", name, fmt.Sprintf(format, args...))
}

func (s *Stack) add(who Identity, image v1.Image, options *v1.EAL) *Process {
	p := &Process{Identity: who, image: string(image), PodName: s.Name + "-" + strings.Replace(who.Name, ":", "-", 1) + "-pod"}
	if who.Role == App {
		p.PodName = strings.TrimSuffix(p.PodName, "pod") + "-pod"
	}
	if i := slices.IndexFunc(s.Processes, func(other *Process) bool { return other.PodName == p.PodName || other.Conflicts(who) }); i >= 0 {
		s.unreadable(who.Name, "has the id or the pod name of %.70q; rename one", s.Processes[i].Name)
	}
	s.Processes = append(s.Processes, p)
	if options == nil {
		return p
	}
	var err error
	if p.lcores, err = numa.ParseCPUSet(options.Lcores); err != nil || p.lcores.Len() == 0 {
		s.unreadable(who.Name, "has lcores %.40q; give a list such as 1,4-7, with ranges that rise", options.Lcores)
	}
	if p.socketMem, err = eal.ParseMegabytes(options.SocketMem); err != nil {
		s.unreadable(who.Name, "has a bad socket-mem: %v", err)
	}
	return p
}

func (s *Stack) addSecondaries() {
	spec := s.Spec.DeepCopy()
	for _, m := range mentions(spec) {
		*m.port = s.spell(*m.port)
	}
	for _, nfv := range spec.Nfvs {
		p := s.addSecondary(Nfv, &nfv.Secondary, sppctl.DeclaredNfv(&nfv), flagIf(nfv.Vhost == v1.VhostClient, vhostClient)...)
		s.checkNfv(p, &nfv)
	}
	for _, vf := range spec.Vfs {
		s.checkComponents(vf.Name, vf.Components)
		s.addSecondary(Vf, &vf.Secondary, sppctl.DeclaredComponents(vf.Components, vf.ClassifierTable), vhostClient)
	}
	for _, mirror := range spec.Mirrors {
		s.checkComponents(mirror.Name, mirror.Components)
		s.addSecondary(Mirror, &mirror.Secondary, sppctl.DeclaredComponents(mirror.Components, nil), vhostClient)
	}
	for i, pcap := range spec.Pcaps {
		dirs, err := s.captureOf(&pcap)
		if err != nil {
			s.Omitted = errors.Join(s.Omitted, err)
			continue
		}
		p := s.addSecondary(Pcap, &pcap.Secondary, sppctl.DeclaredPcap(&pcap), s.pcapOptions(&s.Spec.Pcaps[i], dirs)...)
		p.capture = dirs
		s.checkPcap(p)
	}
}

func (s *Stack) addSecondary(role Role, entry *v1.Secondary, want sppctl.State, options ...string) *Process {
	p := s.add(Identity{role, entry.Name}, entry.Image, &entry.EAL)
	if p.Secondary().ID < 1 {
		s.unreadable(entry.Name, "is not a name such as %s:1", role)
	}
	if limit := s.settings.MaxLcores; p.Secondary().ID >= limit {
		s.fault(entry.Name, "id", "%s would exit at once; give it an id from 1 to %d", entry.Name, limit-1)
	}
	p.Dependent, p.Want, p.command = true, want, secondaryCommand(p.Secondary(), &entry.EAL, options)
	return p
}

func (s *Stack) addApp(app *v1.App) {
	p := s.add(Identity{App, app.Name}, app.Image, &app.EAL)
	if len(words(app.Command)) == 0 {
		s.unreadable(app.Name, "needs a command")
	}
	// An app that serves its own sockets is found again by the next secondary. Any other would be left cut off.
	serves := slices.ContainsFunc(app.EAL.Vdevs, func(vdev v1.Vdev) bool { return slices.Contains(strings.Split(join(vdev), ","), "server=1") })
	p.ownsMemory = app.Type == v1.AppVhost
	p.Dependent, p.command = !p.ownsMemory || !serves, appCommand(app)
}

// Omits reports whether a process is a declared capture that is left out.
func (s *Stack) Omits(who Identity) bool {
	return who.Role == Pcap && slices.ContainsFunc(s.Spec.Pcaps, func(pcap v1.Pcap) bool { return pcap.Name == who.Name }) &&
		!slices.ContainsFunc(s.Processes, func(p *Process) bool { return p.Identity == who })
}
