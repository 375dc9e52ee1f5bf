// Package eal reads and rewrites the arguments of DPDK's Environment Abstraction Layer. Its
// launcher, `nearside spp`, starts a DPDK program on the CPUs that the kubelet granted.
package eal

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nearside-operator/nearside/internal/numa"
)

// The flags that name CPUs and zones, and the end of the EAL's arguments.
const (
	CoreList  = "-l"
	CoreMap   = "--lcores"
	SocketMem = "--socket-mem"
	End       = "--"
)

// Megabytes has an amount of huge pages for each zone, from zone 0.
type Megabytes []int64

// ParseMegabytes reads a value of --socket-mem. It may be empty.
func ParseMegabytes(list string) (Megabytes, error) {
	if list == "" {
		return nil, nil
	}
	var amounts Megabytes
	for field := range strings.SplitSeq(list, ",") {
		amount, err := strconv.ParseUint(field, 10, 24)
		if err != nil || len(amounts) == numa.MaxZones {
			return nil, fmt.Errorf("%.40q is not megabytes for each zone, such as 1024 or 0,2048", list)
		}
		amounts = append(amounts, int64(amount))
	}
	return amounts, nil
}

func (m Megabytes) String() string {
	fields := make([]string, len(m))
	for i, amount := range m {
		fields[i] = strconv.FormatInt(amount, 10)
	}
	return strings.Join(fields, ",")
}

// movedTo has the whole amount in one zone.
func (m Megabytes) movedTo(zone int) Megabytes {
	moved := make(Megabytes, zone+1)
	for _, amount := range m {
		moved[zone] += amount
	}
	return moved
}

// Grant is what a container may use.
type Grant struct {
	CPUs numa.CPUSet
	// Zone is that of the first CPU.
	Zone int
}

// Pin rewrites EAL arguments so that each lcore has a granted CPU to itself, and the memory comes
// from the granted zone. Lcores keep their ids, by which SPP's components name them.
func Pin(args []string, grant Grant) ([]string, error) {
	args = slices.Clone(args)
	mapped := false
	for i := 0; i+1 < len(args) && args[i] != End; i++ {
		switch args[i] {
		case CoreList, CoreMap:
			mapping, err := mapLcores(args[i+1], grant.CPUs.IDs())
			if err != nil {
				return nil, err
			}
			args[i], args[i+1], mapped = CoreMap, mapping, true
		case SocketMem:
			amounts, err := ParseMegabytes(args[i+1])
			if err != nil {
				return nil, err
			}
			args[i+1] = amounts.movedTo(grant.Zone).String()
		}
	}
	if !mapped {
		return nil, errors.New("the command names no lcores")
	}
	return args, nil
}

func mapLcores(list string, cpus []int) (string, error) {
	lcores, err := numa.ParseCPUSet(list)
	if err != nil {
		return "", err
	}
	if lcores.Len() == 0 {
		return "", errors.New("the list of lcores is empty")
	}
	if lcores.Len() > len(cpus) {
		return "", fmt.Errorf("lcores %s need %d CPUs, and the container has %d", list, lcores.Len(), len(cpus))
	}
	var pairs []string
	for i, lcore := range lcores.IDs() {
		pairs = append(pairs, fmt.Sprintf("%d@%d", lcore, cpus[i]))
	}
	return strings.Join(pairs, ","), nil
}
