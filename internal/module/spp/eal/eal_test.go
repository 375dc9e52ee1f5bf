package eal_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/module/spp/eal"
	"github.com/nearside-operator/nearside/internal/numa"
)

// TestMain lets this program act as `nearside spp`.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "spp" {
		if err := eal.Run(os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

func TestEAL(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Package eal")
}

var grant = eal.Grant{CPUs: numa.CPUSetOf(10, 11, 28, 29), Zone: 1}

var _ = DescribeTable("pinning",
	func(command, want string) {
		pinned, err := eal.Launch{CPUs: 4, Command: strings.Fields(command)}.Pinned(grant)
		if err != nil {
			pinned = []string{err.Error()}
		}
		Expect(strings.Join(pinned, " ")).To(Equal(want))
	},
	Entry("keeps the lcores' ids", "spp_vf -l 1,4-6 -n 4", "spp_vf --lcores 1@10,4@11,5@28,6@29 -n 4"),
	Entry("leaves the rest of a core unused", "app --lcores 7,2,3", "app --lcores 2@10,3@11,7@28"),
	Entry("takes all memory from the granted zone", "p -l 1 --socket-mem 1024,512", "p --lcores 1@10 --socket-mem 0,1536"),
	Entry("leaves the program's own arguments alone", "p -l 1 -- -l 2 --socket-mem 1", "p --lcores 1@10 -- -l 2 --socket-mem 1"),
	Entry("refuses too many lcores", "p -l 1-5", "lcores 1-5 need 5 CPUs, and the container has 4"),
	Entry("refuses a command with none", "p -- -l 1", "the command names no lcores"),
	Entry("refuses an unreadable amount", "p -l 1 --socket-mem 1G", `"1G" is not megabytes for each zone, such as 1024 or 0,2048`),
)

var _ = It("refuses to poll in the shared pool", func() {
	Expect(eal.Launch{CPUs: 2, Command: []string{"p", "-l", "1"}}.Pinned(grant)).Error().To(MatchError(ContainSubstring(
		"asked for 2 exclusive CPUs, but may run on 4 (10-11,28-29); set the kubelet's cpuManagerPolicy to static")))
})

var _ = It("reads the grant from the kernel", func() {
	root := fstest.MapFS{"proc/self/status": {Data: []byte("Name:\tx\nCpus_allowed:\t30000c00\nCpus_allowed_list:\t10-11,28-29\nMems_allowed_list:\t0-1\n")}}
	Expect(eal.ReadGrant(root)).To(Equal(eal.Grant{CPUs: grant.CPUs}), "without NUMA")
	root["sys/devices/system/cpu/cpu10/node1"] = &fstest.MapFile{}
	Expect(eal.ReadGrant(root)).To(Equal(grant))
	root["proc/self/status"].Data = []byte("Name:\tx\n")
	Expect(eal.ReadGrant(root)).Error().To(MatchError(ContainSubstring("lists no CPUs")))
})

var _ = DescribeTable("a wrong command line gets the usage",
	func(args string) {
		Expect(eal.Run(strings.Fields(args))).To(MatchError(ContainSubstring("usage: nearside spp")))
	},
	Entry(nil, ""), Entry(nil, "install"), Entry(nil, "launch -- p"), Entry(nil, "launch --cpus=1"), Entry(nil, "run --cpus=1 -- p"),
)

var _ = It("installs itself, twice, and from there becomes the program, with no shell between", func(ctx SpecContext) {
	if runtime.GOOS != "linux" {
		Skip("the launcher reads /proc")
	}
	own, err := eal.ReadGrant(os.DirFS("/"))
	Expect(err).NotTo(HaveOccurred())
	self, err := os.Executable()
	Expect(err).NotTo(HaveOccurred())
	dir := GinkgoT().TempDir()
	for range 2 {
		Expect(exec.CommandContext(ctx, self, append(eal.InstallCommand()[1:3], dir)...).CombinedOutput()).To(BeEmpty())
	}
	command := eal.Launch{CPUs: own.CPUs.Len(), Command: []string{"echo", "-l", "5", "--", "$HOME; *"}}.Wrapped()
	output, err := exec.CommandContext(ctx, filepath.Join(dir, filepath.Base(command[0])), command[1:]...).Output()
	Expect(string(output), err).To(Equal(fmt.Sprintf("--lcores 5@%d -- $HOME; *\n", own.CPUs.IDs()[0])))
})
