package eal_test

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/module/spp/eal"
	"github.com/nearside-operator/nearside/internal/numa"
)

// FuzzPin requires that arguments are refused, or else have every lcore on a granted CPU of its own, and the program's own arguments as they were.
func FuzzPin(f *testing.F) {
	for _, seed := range []string{
		"-l 0-1,3 -n 4 --socket-mem 512,512 -- -l 9", "--lcores 1 --socket-mem  --", "-l 0-99999999999", "--socket-mem 16777215,1 -l 8191", "-l", "-l ",
	} {
		f.Add(seed, uint8(1))
	}
	f.Fuzz(func(t *testing.T, line string, zone uint8) {
		g, args := NewWithT(t), strings.Split(line, " ")
		pinned, err := eal.Pin(args, eal.Grant{CPUs: numa.CPUSetOf(4, 5, 20, 21), Zone: int(zone % numa.MaxZones)})
		if err != nil {
			return
		}
		g.Expect(pinned).To(HaveLen(len(args)))
		end := slices.Index(append(slices.Clone(args), eal.End), eal.End)
		g.Expect(pinned[end:]).To(Equal(args[end:]))
		g.Expect(pinned[:end]).To(ContainElement(eal.CoreMap))
		for i := 0; i+1 < end; i++ {
			if pinned[i] == eal.CoreMap {
				g.Expect(pinned[i+1]).To(MatchRegexp(`^\d+@4(,\d+@5(,\d+@20(,\d+@21)?)?)?$`))
			}
		}
	})
}
