package upgrade_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud/cloudtest"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

const (
	kopsCluster  = "upgrade.k8s.local"
	labelledNode = "gpu-0"
)

// nodesCase has a Node with labels from its instance's tags. EC2 is a stand-in.
type nodesCase struct {
	sandbox *cloudtest.Sandbox
	ec2     *cloudtest.EC2
}

func (*nodesCase) name() string { return "nodes" }

// prepare confines the cloud's SDK before the module can start.
func (c *nodesCase) prepare() {
	c.sandbox, c.ec2 = Must(cloudtest.NewSandbox(lab.Dir)), cloudtest.NewEC2()
	DeferCleanup(c.sandbox.Close)
	DeferCleanup(c.ec2.Close)
	var variables []string
	for name, value := range c.sandbox.Env {
		variables = append(variables, name+"="+value)
	}
	kubectl("", "-n nearside set env deployment/"+wellknown.ManagerName+" "+strings.Join(variables, " "))

	tagged := instance().Labelled("example.com/rack", "r7").Labelled("example.com/owner", "radio")
	c.ec2.Put(tagged)
	kubectl("", fmt.Sprintf(`patch node %s -p {"spec":{"providerID":%q}}`, labelledNode, tagged.ProviderID()))
	Expect(lab.Client.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: "nearside-nodes"},
		Data: map[string]string{
			"config.yaml":   "{cloud: aws, clusterName: " + kopsCluster + "}",
			"settings.yaml": fmt.Sprintf("{region: %s, endpoint: %q, refreshPeriod: 2s}", cloudtest.Region, c.ec2.URL),
		},
	})).To(Succeed())
}

func instance() cloudtest.EC2Instance {
	i := cloudtest.NewEC2Instance("i-0c41d7e59a2b36f80", kopsCluster)
	i.DNSName = labelledNode
	return i
}

func nodeLabels() map[string]string {
	return Must(lab.Clientset.CoreV1().Nodes().Get(ctx, labelledNode, metav1.GetOptions{})).Labels
}

func (*nodesCase) create() {
	Eventually(nodeLabels).Should(And(HaveKeyWithValue("example.com/rack", "r7"), HaveKeyWithValue("example.com/owner", "radio")))
}

func (c *nodesCase) expectToCarryOn() {
	Expect(nodeLabels()).To(And(HaveKeyWithValue("example.com/rack", "r7"), HaveKeyWithValue("example.com/owner", "radio")))

	By("changing and removing labels that the last release set")
	c.ec2.Put(instance().Labelled("example.com/rack", "r8"))
	Eventually(nodeLabels).Should(And(HaveKeyWithValue("example.com/rack", "r8"), Not(HaveKey("example.com/owner"))))
	Expect(c.sandbox.Calls()).To(BeEmpty())
}
