package upgrade_test

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sppv1 "github.com/nearside-operator/nearside/api/spp/v1"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/standin/patchpanel"
)

// faultySwitch breaks a rule that the last release did not have: its nfvs share a worker lcore.
const faultySwitch = `
apiVersion: spp.spp/v1
kind: Spp
metadata: {name: faulty}
spec:
  ctl: {name: ctl, image: localhost/spp-ctl}
  primary: {name: primary, image: localhost/spp, portmask: "0x01", eal: {lcores: "0", socket-mem: "1024"}}
  nfvs:
  - {name: "nfv:1", image: localhost/spp, eal: {lcores: "0,9"}, resources: ["ring:0"], patches: [{src: "phy:0", dst: "ring:0"}]}
  - {name: "nfv:2", image: localhost/spp, eal: {lcores: "0,9"}, resources: ["ring:0"], patches: [{src: "ring:0", dst: "phy:0"}]}
`

// sppCase has the last release's sample, and a switch that this release would not admit. SPP's programs are stand-ins.
type sppCase struct {
	standIn *patchpanel.StandIn
	before  map[string]string
}

func (*sppCase) name() string { return "spp" }

func (c *sppCase) prepare() { c.standIn = patchpanel.Attach(lab) }

func spp(name string) *sppv1.Spp {
	return &sppv1.Spp{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}
}

func (c *sppCase) create() {
	sample := Must(os.ReadFile(filepath.Join(last.tree, "config/modules/spp/samples/spp_v1_spp.yaml")))
	kubectl(string(sample), "apply -f -")
	eventually(spp("edge")).Should(withCondition("Available", "True"))
	kubectl(faultySwitch, "apply -f -")
	eventually(spp("faulty")).Should(withCondition("Available", "True"))
	c.before = c.commands()
	Expect(c.before).To(HaveKeyWithValue("edge-nfv-1-pod", ContainSubstring("patch")))
}

// commands has what each of SPP's processes was told to change.
func (c *sppCase) commands() map[string]string {
	sent := map[string]string{}
	for _, run := range c.standIn.Runs(metav1.NamespaceDefault) {
		if run.Process != nil {
			sent[run.Pod.Name] += strings.Join(run.Process.Commands(), "; ")
		}
	}
	return sent
}

func (c *sppCase) paths(pod string) []string {
	if run := c.standIn.Running(metav1.NamespaceDefault, pod); run != nil {
		return run.Process.Paths()
	}
	return nil
}

func (c *sppCase) expectToCarryOn() {
	eventually(spp("edge")).Should(And(HaveField("Status.Applied", Not(BeNil())), withCondition("Available", "True")))
	eventually(spp("faulty")).Should(HaveField("Status.Conditions", ContainElement(HaveField("Reason", "InvalidSpec"))))
	Expect(c.commands()).To(Equal(c.before))
	pods := usersPods()

	By("redirecting a patch in the pod that the last release made")
	kubectl("", `patch spp edge --type=json -p [{"op":"add","path":"/spec/nfvs/0/resources/-","value":"vhost:2"},`+
		`{"op":"replace","path":"/spec/nfvs/0/patches/0/dst","value":"vhost:2"}]`)
	Eventually(c.paths).WithArguments("edge-nfv-1-pod").Should(ContainElement("phy:0>vhost:2"))
	Expect(usersPods()).To(Equal(pods))

	By("restoring a process of the faulty switch")
	c.standIn.Running(metav1.NamespaceDefault, "faulty-nfv-2-pod").Kill()
	Eventually(c.paths).WithArguments("faulty-nfv-2-pod").Should(ConsistOf("ring:0>phy:0"))
}
