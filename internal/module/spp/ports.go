package spp

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
)

// highestNumber is the last that fits the buffers in which SPP names a port's device and socket.
const highestNumber = 999

// port is a [v1.Port] in its parts. Its device is the name without the queue.
type port struct {
	device, kind  string
	number, queue int
}

// parsePort gives 0 for a number that it cannot read, which the CRD refuses.
func parsePort(name v1.Port) port {
	device, queue, _ := strings.Cut(string(name), "nq")
	kind, number, _ := strings.Cut(device, ":")
	read := func(digits string) int {
		n, _ := strconv.ParseUint(digits, 10, 16)
		return int(n)
	}
	return port{device, kind, read(number), read(queue)}
}

// mention is one place in which a spec names a port.
type mention struct {
	Identity
	port *v1.Port
	// access is Own for an nfv's resources.
	access sppctl.Access
}

func mentions(spec *v1.SppSpec) (all []mention) {
	ofComponents := func(who Identity, components v1.Components) {
		for _, c := range components {
			for i := range c.RxPort {
				all = append(all, mention{who, &c.RxPort[i].Port, sppctl.Read})
			}
			for i := range c.TxPort {
				all = append(all, mention{who, &c.TxPort[i].Port, sppctl.Write})
			}
		}
	}
	for _, nfv := range spec.Nfvs {
		who := Identity{Nfv, nfv.Name}
		for i := range nfv.Resources {
			all = append(all, mention{who, &nfv.Resources[i], sppctl.Own})
		}
		for i := range nfv.Patches {
			all = append(all, mention{who, &nfv.Patches[i].Src, sppctl.Read}, mention{who, &nfv.Patches[i].Dst, sppctl.Write})
		}
	}
	for _, vf := range spec.Vfs {
		ofComponents(Identity{Vf, vf.Name}, vf.Components)
		for i := range vf.ClassifierTable {
			all = append(all, mention{Identity{Vf, vf.Name}, &vf.ClassifierTable[i].Port, sppctl.Write})
		}
	}
	for _, mirror := range spec.Mirrors {
		ofComponents(Identity{Mirror, mirror.Name}, mirror.Components)
	}
	for i := range spec.Pcaps {
		all = append(all, mention{Identity{Pcap, spec.Pcaps[i].Name}, &spec.Pcaps[i].Port, sppctl.Read})
	}
	return all
}

func (s *Stack) queuesOf(p port) v1.PortQueues {
	for _, q := range s.Spec.Primary.Queues {
		if q.Port == p.device {
			return q
		}
	}
	return v1.PortQueues{Rx: 1, Tx: 1}
}

func several(q v1.PortQueues) bool { return max(q.Rx, q.Tx) > 1 }

// spell names a NIC's first queue as SPP demands: phy:0nq0 if it has several, and else phy:0.
func (s *Stack) spell(name v1.Port) v1.Port {
	switch p := parsePort(name); {
	case p.queue > 0:
		return name
	case several(s.queuesOf(p)):
		return v1.Port(p.device + "nq0")
	default:
		return v1.Port(p.device)
	}
}

// vdevNames are the beginnings by which a secondary tells the type of one of the primary's vdevs.
var vdevNames = map[string][]string{"tap": {"net_tap", "eth_tap"}, "pcap": {"net_pcap"}, "memif": {"net_memif"}, "nullpmd": {"eth_null"}}

func (s *Stack) isVdev(p port) bool {
	return slices.ContainsFunc(s.Spec.Primary.EAL.Vdevs, func(vdev v1.Vdev) bool {
		name, _, _ := strings.Cut(join(vdev), ",")
		return slices.ContainsFunc(vdevNames[p.kind], func(prefix string) bool {
			rest, found := strings.CutPrefix(name, prefix)
			number, _ := strconv.Atoi(rest) // SPP too takes anything else for 0
			return found && number == p.number
		})
	})
}

func (s *Stack) portMask() uint64 {
	mask, _ := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(s.Spec.Primary.PortMask), "0x"), 16, 64) // the CRD has checked it
	return mask
}

func (s *Stack) checkPorts() {
	primary := s.Processes[1].Name
	for _, q := range s.Spec.Primary.Queues {
		// SPP stores the queues by position in the mask, and looks them up by port number.
		if upTo := uint64(1)<<(parsePort(v1.Port(q.Port)).number+1) - 1; s.portMask()&upTo != upTo {
			s.fault(primary, "queues of "+q.Port, "%s has queues for %s; its portmask needs that port and all before it, as in %#x", primary, q.Port, upTo)
		}
	}
	devices := map[string]bool{}
	for _, m := range mentions(&s.Spec) {
		devices[parsePort(*m.port).device] = true
		if problem := s.portProblem(m); problem != "" {
			s.fault(m.Name, fmt.Sprint("port ", m.access, *m.port), "%s cannot use %s: %s", m.Name, *m.port, problem)
		}
	}
	if len(devices) > s.settings.MaxPorts {
		s.fault("", "ports", "the switch uses %d ports, and DPDK has room for %d in all its processes; use fewer", len(devices), s.settings.MaxPorts)
	}
	s.checkUses()
}

func (s *Stack) portProblem(m mention) string {
	switch p := parsePort(*m.port); {
	case m.Role == Pcap && p.kind != "phy" && p.kind != "ring":
		return "a pcap captures only phy and ring ports; mirror the port to a ring"
	case p.kind == "phy":
		return s.nicProblem(m, p)
	case p.kind == "pipe":
		return "only the primary can add a pipe; use its rings"
	case (m.Role == Vf || m.Role == Mirror) && p.number >= s.settings.MaxPorts:
		return fmt.Sprintf("a component's ports have numbers below %d; take a lower one", s.settings.MaxPorts)
	case p.number > highestNumber:
		return fmt.Sprintf("SPP cuts a number above %d short; take a lower one", highestNumber)
	case m.Role != Nfv, s.isVdev(p):
		return ""
	case p.kind == "tap":
		return fmt.Sprintf("an nfv cannot add a tap; give the primary the vdev net_tap%d", p.number)
	case !slices.ContainsFunc(s.Spec.Nfvs, func(nfv v1.Nfv) bool { return nfv.Name == m.Name && slices.Contains(nfv.Resources, *m.port) }):
		return "it lacks that port; add it to its resources"
	}
	return ""
}

func (s *Stack) nicProblem(m mention, p port) string {
	queues := s.queuesOf(p)
	count := max(queues.Rx, queues.Tx)
	switch m.access {
	case sppctl.Read:
		count = queues.Rx
	case sppctl.Write:
		count = queues.Tx
	}
	switch {
	case s.portMask()>>p.number&1 == 0:
		return fmt.Sprintf("portmask %s leaves it out; add it there", s.Spec.Primary.PortMask)
	case p.queue >= int(count):
		return fmt.Sprintf("%s has no such queue; give it more in primary.queues", p.device)
	case m.Role == Pcap && string(*m.port) != p.device && !several(queues):
		return "the NIC has one queue; write " + p.device
	}
	return ""
}

// checkUses gives each port one reader, one writer and one owner.
func (s *Stack) checkUses() {
	var order []sppctl.Use
	users := map[sppctl.Use][]string{}
	for _, p := range s.Processes {
		for _, use := range p.Want.Uses() {
			if users[use] == nil {
				order = append(order, use)
			}
			users[use] = append(users[use], p.Name)
		}
	}
	remedies := map[sppctl.Access]string{
		sppctl.Read:  "a port or queue has one reader, and a pcap counts; copy its packets with a mirror",
		sppctl.Write: "a port or queue has one writer; join them with a merge, or give each a tx queue of the NIC",
		sppctl.Own:   "only one process can have it; give each a number of its own",
	}
	for _, use := range order {
		if len(users[use]) > 1 && (use.Access != sppctl.Own || !s.isVdev(parsePort(v1.Port(use.Port)))) {
			s.sharedFault(users[use], fmt.Sprint("shared ", use), fmt.Sprintf("each %s %s, but %s", use.Access, use.Port, remedies[use.Access]))
		}
	}
}
