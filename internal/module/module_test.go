package module_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/module"
)

func TestModules(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Modules")
}

var _ = Describe("a list of modules", func() {
	registry := module.Registry{{Name: "red"}, {Name: "green"}}

	It("is read as people type it", func() {
		Expect(registry.Parse("")).To(BeEmpty())
		Expect(registry.Parse(" Green red,,green\n")).To(HaveExactElements(registry[1], registry[0]))
	})

	It("is refused, with the known names, if one is unknown", func() {
		Expect(registry.Parse("red,blue")).Error().To(MatchError(`unknown module "blue"; known modules: red, green`))
	})
})
