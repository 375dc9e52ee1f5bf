package node

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestNode(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Lab node")
}

var _ = DescribeTable("a container's argument on the host",
	func(inside, outside string) {
		mounts := mountTable{"/": "/lab/root", "/host": "/lab/host", "/host/pods": "/lab/mask"}
		Expect(mounts.rewrite(inside)).To(Equal(outside))
	},
	Entry("follows its mount", "/host/state", "/lab/host/state"),
	Entry("does so after a flag's name", "--dir=/host", "--dir=/lab/host"),
	Entry("does so in a socket's address", "--socket=unix:///host/a.sock", "--socket=unix:///lab/host/a.sock"),
	Entry("takes the deepest mount", "/host/pods/x", "/lab/mask/x"),
	Entry("matches whole names", "/hostile", "/lab/root/hostile"),
	Entry("never reaches the host's kubelet", "--root=/var/lib/kubelet", "--root=/lab/root/var/lib/kubelet"),
	Entry("cannot climb out", "/host/../../../etc", "/lab/root/etc"),
	Entry("stays if it is a URL", "--server=https://example.com/a=/b", "--server=https://example.com/a=/b"),
	Entry("stays if it is no path", "--name=example.com/nic", "--name=example.com/nic"),
)
