package hotmount_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/module/disks/hotmount"
)

const isolatedEnv = "HOTMOUNT_TEST_ISOLATED"

// The specs mount things, so they run again in a user and a mount namespace of their own.
func TestHotMount(t *testing.T) {
	if os.Getenv(isolatedEnv) != "" {
		RegisterFailHandler(Fail)
		RunSpecs(t, "Hot mount")
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=TestHotMount")
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), isolatedEnv+"=true"), &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	output, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		t.Fatalf("%s", output)
	} else if err != nil {
		t.Skipf("this user may not make a mount namespace: %v", err)
	}
}

var _ = Describe("A disk", func() {
	var step hotmount.Step
	var source, anchor string
	run := func(operation string) error { return hotmount.Run(step.Command(operation)[2:]) }
	mountMemory := func(at string) {
		Expect(os.MkdirAll(at, 0o750)).To(Succeed())
		Expect(syscall.Mount("tmpfs", at, "tmpfs", 0, "")).To(Succeed())
		DeferCleanup(func() { _ = syscall.Unmount(at, syscall.MNT_DETACH) })
	}

	BeforeEach(func() {
		step = hotmount.Step{PodsDir: GinkgoT().TempDir(), Pod: "pod", Holder: "holder", Volume: "pv", Anchor: "discoblocks-anchor", Name: "disk-1"}
		source = filepath.Join(step.PodsDir, "holder/volumes/kubernetes.io~csi/pv/mount")
		anchor = filepath.Join(step.PodsDir, "pod/volumes/kubernetes.io~downward-api/discoblocks-anchor")
		mountMemory(source)
		mountMemory(anchor)
		Expect(os.WriteFile(filepath.Join(source, "data"), nil, 0o600)).To(Succeed())
	})

	It("is mounted once however often that is asked, keeps the anchor from being unmounted, and leaves whole", func() {
		Expect(errors.Join(run(hotmount.Mount), run(hotmount.Mount))).To(Succeed())
		Expect(filepath.Join(anchor, "disk-1/data")).To(BeARegularFile())
		Expect(syscall.Unmount(anchor, 0)).To(MatchError(syscall.EBUSY))

		Expect(run(hotmount.Unmount)).To(Succeed())
		Expect(errors.Join(syscall.Unmount(anchor, 0), os.RemoveAll(filepath.Join(step.PodsDir, "pod")), run(hotmount.Unmount))).To(Succeed())
		Expect(filepath.Join(source, "data")).To(BeARegularFile())
	})

	It("is not unmounted while a file on it is open", func() {
		Expect(run(hotmount.Mount)).To(Succeed())
		file, err := os.Open(filepath.Join(anchor, "disk-1/data"))
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(file.Close)
		Expect(run(hotmount.Unmount)).To(MatchError(syscall.EBUSY))
	})

	DescribeTable("is not mounted", func(spoil func() error, cause string) {
		Expect(spoil()).To(Succeed())
		Expect(run(hotmount.Mount)).To(MatchError(ContainSubstring(cause)))
	},
		Entry("beneath a plain directory", func() error { return syscall.Unmount(anchor, 0) }, "clean-up would delete"),
		Entry("before the holder has it", func() error { return syscall.Unmount(source, 0) }, "not mounted yet"),
		Entry("over files", func() error { return os.MkdirAll(filepath.Join(anchor, "disk-1/kept"), 0o750) }, "already in use"),
		Entry("through a link", func() error { return os.Symlink(step.PodsDir, filepath.Join(anchor, "disk-1")) }, "open disk-1"),
		Entry("under a name that is a path", func() error { step.Name = "a/b"; return nil }, "plain name"),
	)
})
