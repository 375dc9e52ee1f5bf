package manifests_test

import (
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/manifests"
)

func poolSelecting(selector *metav1.LabelSelector) *mcov1.MachineConfigPool {
	return &mcov1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: "cnf"}, Spec: mcov1.MachineConfigPoolSpec{MachineConfigSelector: selector}}
}

var _ = Describe("the MachineConfig", func() {
	const roleLabel = "machineconfiguration.openshift.io/role"
	roles := func(values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: roleLabel, Operator: "In", Values: values}}}
	}

	It("has labels that its pool accepts, or is not made", func() {
		Expect(manifests.MachineConfig("nro", poolSelecting(&metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}))).To(
			And(HaveField("Name", "51-nro-cnf"), HaveField("Labels", Equal(map[string]string{"a": "b"}))))
		Expect(manifests.MachineConfig("nro", poolSelecting(roles("worker", "cnf")))).To(HaveField("Labels", HaveKeyWithValue(roleLabel, "cnf")))
		Expect(manifests.MachineConfig("nro", poolSelecting(roles("worker")))).Error().To(MatchError(ContainSubstring("does not accept")))
		Expect(manifests.MachineConfig("nro", poolSelecting(nil))).Error().To(MatchError(ContainSubstring("has no machineConfigSelector")))
	})

	policyFile := func() []byte {
		mc, err := manifests.MachineConfig("nro", poolSelecting(roles("cnf")))
		Expect(err).NotTo(HaveOccurred())
		config, report, err := v3_2.Parse(mc.Spec.Config.Raw)
		Expect(report.Entries).To(BeEmpty())
		Expect(err).NotTo(HaveOccurred())
		file := config.Storage.Files[0]
		Expect(*config.Systemd.Units[0].Contents).To(And(ContainSubstring("semodule -i "+file.Path), ContainSubstring("Before=kubelet.service")))
		_, encoded, _ := strings.Cut(*file.Contents.Source, ",")
		policy, err := base64.StdEncoding.DecodeString(encoded)
		Expect(err).NotTo(HaveOccurred())
		return policy
	}

	It("is valid Ignition that loads the policy before the kubelet", func() {
		Expect(policyFile()).To(ContainSubstring("(block rte"))
	})

	DescribeTable("holds a policy that secilc compiles",
		func(extra string) {
			if _, err := exec.LookPath("secilc"); err != nil {
				Skip("secilc is not on PATH")
			}
			dir := GinkgoT().TempDir()
			source := filepath.Join(dir, "rte.cil")
			Expect(os.WriteFile(source, append(policyFile(), extra...), 0o600)).To(Succeed())
			out, err := exec.Command("secilc", "-o", filepath.Join(dir, "policy"), "-f", filepath.Join(dir, "contexts"), "testdata/base.cil", source).CombinedOutput()
			Expect(err).NotTo(HaveOccurred(), string(out))
		},
		Entry("where the kubelet's directory has no type of its own", ""),
		Entry("where it has one", "(type kubelet_var_lib_t)"),
	)
})
