package sppctltest

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
)

// These are the NICs of every machine, the rings that the primary makes, and the limits of a default build of DPDK.
const (
	nics      = 2
	rings     = 10
	maxLcores = 128
	maxPorts  = 32
)

// device is one of the primary's NICs or vdevs. Without queues, no secondary lists it.
type device struct {
	name   string
	rx, tx int
}

// memory is what the primary shares with its secondaries.
type memory struct {
	devices []device
	// masked has the numbers of the devices that the portmask selects.
	masked []int

	mu       sync.Mutex
	counters map[string]sppctl.Counters
}

// NewPrimary starts a primary with the arguments of spp_primary, or fails as that would.
func NewPrimary(args []string) (*Process, error) {
	m := &memory{counters: map[string]sppctl.Counters{}}
	for range nics {
		m.probe("")
	}
	var mask uint64
	queues := map[int]device{}
	for i, arg := range args {
		switch rest := args[i+1:]; {
		case arg == "--vdev":
			m.probe(rest[0])
		case arg == "-p":
			mask, _ = strconv.ParseUint(strings.TrimPrefix(strings.ToLower(rest[0]), "0x"), 16, 64) // no port is the same failure
		case arg != "--port-num":
		case len(rest) < 5 || rest[1] != "rxq" || rest[3] != "txq" || number(rest[0]) > len(m.devices):
			return nil, errors.New("--port-num is not that of a port, with rxq and txq")
		default:
			queues[number(rest[0])] = device{rx: number(rest[2]), tx: number(rest[4])}
		}
	}
	for id := range m.devices {
		if mask>>id&1 == 1 {
			// SPP stores the queues by position in the mask, though secondaries look them up by number.
			d := &m.devices[len(m.masked)]
			d.rx, d.tx, m.masked = max(queues[id].rx, 1), max(queues[id].tx, 1), append(m.masked, id)
		}
	}
	if len(m.masked) == 0 {
		return nil, errors.New("the portmask has no port that is present")
	}
	return &Process{kind: kindPrimary, memory: m}, nil
}

// probe adds a device. One whose name SPP does not know counts as a NIC.
func (m *memory) probe(vdev string) {
	name, _, _ := strings.Cut(vdev, ",")
	for prefix, kind := range map[string]string{"net_tap": "tap", "eth_tap": "tap", "net_pcap": "pcap", "net_memif": "memif", "eth_null": "nullpmd"} {
		if id, found := strings.CutPrefix(name, prefix); found {
			m.devices = append(m.devices, device{name: fmt.Sprint(kind, ":", number(id))})
			return
		}
	}
	others := slices.DeleteFunc(slices.Clone(m.devices), func(d device) bool { return !strings.HasPrefix(d.name, "phy:") })
	m.devices = append(m.devices, device{name: fmt.Sprint("phy:", len(others))})
}

// ports lists each queue of each device, as a status does.
func (m *memory) ports() (ports []string) {
	for _, d := range m.devices {
		for queue := range max(d.rx, d.tx) {
			ports = append(ports, d.port(queue))
		}
	}
	return ports
}

func (d device) port(queue int) string {
	if max(d.rx, d.tx) > 1 {
		return fmt.Sprint(d.name, " nq ", queue)
	}
	return d.name
}

// resolve returns a command's port as a status spells it, and whether it has that queue. Without one, it means the first.
func (m *memory) resolve(port, direction string) (spelled string, possible bool) {
	name, digits, _ := strings.Cut(port, "nq")
	if i := slices.IndexFunc(m.devices, func(d device) bool { return d.name == name }); i >= 0 {
		d, queue := m.devices[i], number(digits)
		return d.port(queue), queue < map[string]int{"rx": d.rx, "tx": d.tx}[direction]
	}
	kind, id := splitPort(name)
	return name, kind != "phy" && (kind != "ring" || id < rings)
}

func splitPort(port string) (kind string, id int) {
	kind, digits, _ := strings.Cut(port, ":")
	return kind, number(digits)
}

// count adds packets to a port. The queues of a NIC have one set of counters.
func (m *memory) count(port string, add sppctl.Counters) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name, _, _ := strings.Cut(port, " ")
	c := m.counters[name]
	m.counters[name] = sppctl.Counters{Rx: c.Rx + add.Rx, Tx: c.Tx + add.Tx, TxDrop: c.TxDrop + add.TxDrop}
}

func (m *memory) answer(command string) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	if command == "clear" {
		clear(m.counters)
	}
	var phy, ring []string
	for position, id := range m.masked {
		c := m.counters[m.devices[position].name]
		phy = append(phy, fmt.Sprintf(`{"id":%d,"rx":%d,"tx":%d,"tx_drop":%d,"eth":"02:00:00:00:00:%02[1]x"}`, id, c.Rx, c.Tx, c.TxDrop))
	}
	for id := range rings {
		c := m.counters[fmt.Sprint("ring:", id)]
		ring = append(ring, fmt.Sprintf(`{"id":%d,"rx":%d,"rx_drop":0,"tx":%d,"tx_drop":%d}`, id, c.Rx, c.Tx, c.TxDrop))
	}
	return fmt.Appendf(nil, `{"lcores":[1],"phy_ports":[%s],"ring_ports":[%s]}`, strings.Join(phy, ","), strings.Join(ring, ","))
}
