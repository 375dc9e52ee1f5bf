package plugin_test

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"golang.org/x/sys/unix"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

// watching starts a watch, which the spec's end kills if it still runs.
func watching(ctx SpecContext, args string, out, errOut io.Writer) *exec.Cmd {
	cmd := Must(lab.Command(ctx, lab.Kubeconfig, "", "kubectl numa top --watch --interval 1s "+args))
	cmd.Stdout, cmd.Stderr = out, errOut
	Expect(cmd.Start()).To(Succeed())
	return cmd
}

func interrupt(cmd *exec.Cmd) error {
	Expect(cmd.Process.Signal(os.Interrupt)).To(Succeed())
	return cmd.Wait()
}

// columns is narrow enough for the rows of a table to wrap.
const columns = 60

// terminal opens a pseudo-terminal of that many rows, and returns what a program writes to it.
func terminal(rows uint16) (*os.File, *gbytes.Buffer) {
	master := Must(os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0))
	DeferCleanup(master.Close)
	descriptor := int(master.Fd())
	Expect(unix.IoctlSetPointerInt(descriptor, unix.TIOCSPTLCK, 0)).To(Succeed())
	Expect(unix.IoctlSetWinsize(descriptor, unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns})).To(Succeed())
	screen := Must(os.OpenFile(fmt.Sprint("/dev/pts/", Must(unix.IoctlGetInt(descriptor, unix.TIOCGPTN))), os.O_RDWR|syscall.O_NOCTTY, 0))
	DeferCleanup(screen.Close)
	return screen, gbytes.BufferReader(master)
}

var _ = Describe("top --watch", func() {
	It("redraws a terminal, adds to a pipe only after a change, and ends well when it is interrupted", func(ctx SpecContext) {
		screen, drawn := terminal(12)
		text, stream := gbytes.NewBuffer(), gbytes.NewBuffer()
		watches := []*exec.Cmd{watching(ctx, "", screen, screen), watching(ctx, cnf0, text, text), watching(ctx, cnf0+" -o json", stream, stream)}
		Eventually(text).Should(gbytes.Say(`^--- \d{4}-.*\nPool cnf: 1 node`))
		Eventually(stream).Should(gbytes.Say(`"kind": "Usage"`))
		for range 3 {
			Eventually(drawn).Should(gbytes.Say(`(?s)\x1b\[H\x1b\[JAs of .*? 16 free .*?more lines`))
		}
		Expect(strings.Count(string(text.Contents()), "--- ")).To(Equal(1))
		rows := 0
		for line := range strings.Lines(strings.Split(string(drawn.Contents()), "\x1b[H\x1b[J")[1]) {
			rows += 1 + (len(strings.TrimSpace(line))-1)/columns
		}
		Expect(rows).To(BeNumerically("<", 12))

		occupy(cnf0, 10)
		Eventually(drawn).Should(gbytes.Say(` 6 free`))
		Eventually(text).Should(gbytes.Say(`(?s)--- .* 6 free .*default/fill-cnf-0-0`))
		Eventually(stream).Should(gbytes.Say(`"free": 6,`))
		for _, watch := range watches {
			Expect(interrupt(watch)).To(Succeed())
		}
		var last answer.Usage
		for decoder := json.NewDecoder(strings.NewReader(string(stream.Contents()))); decoder.More(); {
			Expect(decoder.Decode(&last)).To(Succeed())
		}
		Expect(last.Pools[0].Totals[0].Free).To(BeEquivalentTo(22))
	})

	It("says when a reading fails, and goes on", func(ctx SpecContext) {
		const name = "visitor"
		visitor := Must(fleet.Parse("- {name: visitor, zones: 1, coresPerZone: 2, memoryPerZone: 4Gi}"))[0]
		Must(lab.AddNode(ctx, name, visitor))
		out, errOut := gbytes.NewBuffer(), gbytes.NewBuffer()
		watch := watching(ctx, name, out, errOut)
		Eventually(out).Should(gbytes.Say(name))
		Expect(lab.RemoveNode(ctx, name)).To(Succeed())
		Eventually(errOut).Should(gbytes.Say(`there is no node "visitor".*; trying again`))
		Must(lab.AddNode(ctx, name, visitor))
		Eventually(out).Should(gbytes.Say(name))
		Expect(lab.RemoveNode(ctx, name)).To(Succeed())
		Expect(interrupt(watch)).To(Succeed())
	})
})
