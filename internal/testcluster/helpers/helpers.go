// Package helpers has what the specs of many packages need. Suites import it with a dot, as they do Gomega.
package helpers

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
)

// TestingT is the part of a test that both *testing.T and GinkgoT() have.
type TestingT interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
	Skip(args ...any)
}

// Must returns the value, and fails the spec if there is an error.
func Must[T any](value T, err error) T {
	ginkgo.GinkgoHelper()
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return value
}

// NeedsKubernetes skips, under -short, a test that runs Kubernetes' own programs.
func NeedsKubernetes(t TestingT) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the specs that run Kubernetes' programs")
	}
}

// KubernetesProgram returns the path of a program such as kubectl. Without it the test fails, unless -short is given.
func KubernetesProgram(t TestingT, name string) string {
	t.Helper()
	NeedsKubernetes(t)
	dir := os.Getenv("KUBEBUILDER_ASSETS")
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); dir == "" || err != nil {
		t.Fatalf("KUBEBUILDER_ASSETS names no folder that has %s; run `make test`, which builds it, or pass -short to skip these specs", name)
	}
	return path
}
