package main

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

// The specs with the real Helm are in lab/suites/chart.
func TestChart(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "The chart's generator")
}

var _ = It("takes up a new module with its role and CRD, and drops one that has gone", func() {
	config, dir := GinkgoT().TempDir(), GinkgoT().TempDir()
	Expect(os.CopyFS(config, os.DirFS("../../config"))).To(Succeed())
	write := func(path, content string) {
		Expect(os.WriteFile(filepath.Join(config, path), []byte(content), 0o600)).To(Succeed())
	}
	read := func(path string) string { return string(Must(os.ReadFile(filepath.Join(dir, path)))) }
	installed := string(Must(os.ReadFile(filepath.Join(config, "default/kustomization.yaml"))))

	Expect(os.Mkdir(filepath.Join(config, "modules/extra"), 0o700)).To(Succeed())
	write("modules/extra/kustomization.yaml", "resources: [all.yaml]")
	write("modules/extra/all.yaml", "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: nearside-module-extra}\n---\n"+
		"apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: extras.example.com}\n")
	Expect(generate(config, dir)).To(MatchError(ContainSubstring("add ../modules/extra")))

	write("default/kustomization.yaml", installed+"- ../modules/extra\n")
	Expect(generate(config, dir)).To(Succeed())
	Expect(read("templates/generated/module-extra.yaml")).To(MatchRegexp(`(?s)if dig "extra" "enabled".*name: nearside-module-extra`))
	Expect(read("templates/generated/core.yaml")).NotTo(Or(ContainSubstring("extra"), ContainSubstring("namespace: nearside")))
	Expect(read("files/names.yaml")).To(And(ContainSubstring("- extras.example.com"), ContainSubstring("- nearside-module-extra")))
	Expect(filepath.Join(dir, "files/modules/extra/extras.example.com.yaml")).To(BeARegularFile())
	Expect(read("values.yaml")).To(ContainSubstring("  extra:\n    enabled: false"))
	Expect(read("values.schema.json")).To(ContainSubstring(`"extra": {`))

	write("default/kustomization.yaml", installed)
	Expect(os.RemoveAll(filepath.Join(config, "modules/extra"))).To(Succeed())
	Expect(generate(config, dir)).To(Succeed())
	Expect(filepath.Join(dir, "templates/generated/module-extra.yaml")).NotTo(BeAnExistingFile())
	Expect(filepath.Join(dir, "files/modules/extra")).NotTo(BeAnExistingFile())
})
