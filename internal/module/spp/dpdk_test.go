package spp_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp/eal"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

// testpmd gives the EAL arguments of a command to a real DPDK, which is kept from the machine's huge
// pages, devices and run directory. With no input it ends by itself.
func testpmd(ctx context.Context, command []string) string {
	dir := Must(os.MkdirTemp("", "dpdk")) // short, for the sockets in it
	defer os.RemoveAll(dir)
	cmd := exec.CommandContext(ctx, "dpdk-testpmd", slices.Concat(command[1:slices.Index(command, eal.End)],
		[]string{"--no-huge", "--no-pci", "--no-telemetry", "--log-level=lib.eal:debug", eal.End, "--interactive", "--no-mlockall", "--total-num-mbufs=2048"})...)
	cmd.Env = []string{"RUNTIME_DIRECTORY=" + dir, "XDG_RUNTIME_DIR=" + dir}
	output, _ := cmd.CombinedOutput() // the output tells how far it came
	return string(output)
}

// withoutPages drops --socket-mem, which DPDK does not take together with --no-huge.
func withoutPages(command []string) []string {
	if i := slices.Index(command, eal.SocketMem); i >= 0 {
		return slices.Delete(slices.Clone(command), i, i+2)
	}
	return command
}

var _ = Describe("a real DPDK", func() {
	var grant eal.Grant
	BeforeEach(func() {
		if _, err := exec.LookPath("dpdk-testpmd"); err != nil {
			Skip("dpdk-testpmd is not on PATH")
		}
		if grant = Must(eal.ReadGrant(os.DirFS("/"))); grant.CPUs.Len() < 2 {
			Skip("it needs two CPUs")
		}
	})

	// commandOf gives each process the same two lcores, and the vhost app a device that needs no peer.
	commandOf := func(name, lcores string, pinned bool) []string {
		s := stack(func(s *v1.SppSpec) {
			for _, options := range []*v1.EAL{&s.Primary.EAL, &s.Nfvs[0].EAL, &s.Vfs[0].EAL, &s.Mirrors[0].EAL, &s.Pcaps[0].EAL, &s.Apps[0].EAL, &s.Apps[1].EAL} {
				options.Lcores = lcores
			}
			s.Apps[0].EAL.Vdevs = s.Primary.EAL.Vdevs
		})
		command := podOf(s, name).Spec.Containers[0].Command
		if pinned {
			return Must(eal.Launch{CPUs: grant.CPUs.Len(), Command: command}.Pinned(grant))
		}
		return command
	}
	hostLcores := func() string { return fmt.Sprint(grant.CPUs.IDs()[0], ",", grant.CPUs.IDs()[1]) }
	runsOn := func(lcore, cpu int) OmegaMatcher {
		return MatchRegexp(`lcore %d is ready \(tid=\w+;cpuset=\[%d\]\)`, lcore, cpu)
	}

	DescribeTable("starts with both devices, and each lcore on its CPU", func(ctx SpecContext, name string) {
		cpus, devices := grant.CPUs.IDs(), And(ContainSubstring("Configuring Port 0"), ContainSubstring("Configuring Port 1"))
		Expect(testpmd(ctx, withoutPages(commandOf(name, hostLcores(), false)))).To(And(runsOn(cpus[0], cpus[0]), runsOn(cpus[1], cpus[1]), devices))
		Expect(testpmd(ctx, withoutPages(commandOf(name, "20,33", true)))).To(And(runsOn(20, cpus[0]), runsOn(33, cpus[1]), devices))
	}, Entry("as the primary", "primary", NodeTimeout(2*time.Minute)), Entry("as a vhost app", "guest:1", NodeTimeout(2*time.Minute)))

	It("reads the arguments of each secondary, and goes on to look for the primary", func(ctx SpecContext) {
		for _, name := range []string{"nfv:1", "vf:2", "mirror:3", "pcap:4", "peer:1"} {
			Expect(testpmd(ctx, withoutPages(commandOf(name, hostLcores(), false)))).To(ContainSubstring("for rte_mem_config"), name)
			Expect(testpmd(ctx, withoutPages(commandOf(name, "20,33", true)))).To(ContainSubstring("for rte_mem_config"), name)
		}
	}, NodeTimeout(2*time.Minute))

	It("reads socket-mem, as declared and as moved, and only then objects that there are no huge pages", func(ctx SpecContext) {
		const objection = "--socket-mem cannot be specified together with --no-huge"
		grant.Zone = 1
		Expect(testpmd(ctx, commandOf("vf:2", hostLcores(), false))).To(ContainSubstring(objection))
		moved := commandOf("primary", "20,33", true)
		Expect(testpmd(ctx, moved)).To(ContainSubstring(objection))
		moved[slices.Index(moved, "0,1536")] = "1G"
		Expect(testpmd(ctx, moved)).To(And(ContainSubstring("invalid parameters for --socket-mem"), Not(ContainSubstring(objection))))
	}, NodeTimeout(2*time.Minute))
})
