package spp_test

import (
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
	"github.com/nearside-operator/nearside/manifests"
)

func TestSpp(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Package spp")
}

var (
	settings = spp.Settings{Namespace: "nearside", Image: manifests.Image{Name: "localhost/nearside:v1"}, CaptureRoot: "/srv/captures", MaxLcores: 128, MaxPorts: 32}
	site     = spp.Site{Hostname: "cnf-0", VIP: "192.0.2.7", PrimaryRun: "uid/0"}
)

type change = func(*v1.SppSpec)

func exclusive(s *v1.SppSpec) { s.Pinning = v1.PinningExclusive }

func object(changes ...change) *v1.Spp { return load("testdata/switch.yaml", changes...) }

func load(file string, changes ...change) *v1.Spp {
	object := &v1.Spp{}
	Expect(Must(yamlfile.Read(file, limits.Strict))[0].Decode(object)).To(Succeed())
	for _, apply := range changes {
		apply(&object.Spec)
	}
	return object
}

func stack(changes ...change) *spp.Stack { return Must(spp.NewStack(object(changes...), settings)) }

func podOf(s *spp.Stack, name string) *corev1.Pod {
	return s.Pod(s.Processes[slices.IndexFunc(s.Processes, func(p *spp.Process) bool { return p.Name == name })], site)
}
