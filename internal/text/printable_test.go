package text_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/text"
)

func TestText(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Plain text")
}

var _ = It("writes JSON and YAML that have no raw control character, and read back as they were", func() {
	someText := rapid.StringOf(rapid.SampledFrom([]rune("ay1 :#-\"'\\\n\r\t\x00\a\x1b\x7f\u0085\u009b\u00a0é\u200b\u2028\u202e\u2066\ufeff\uffff😀\U000e0041")))
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		g := NewWithT(t)
		value := rapid.MapOfN(someText, rapid.SliceOfN(someText, 1, 3), 1, 3).Draw(t, "value")
		raw, err := json.MarshalIndent(value, "", "  ")
		g.Expect(err).NotTo(HaveOccurred())
		asJSON := text.EscapeJSON(raw)
		asYAML, err := text.MarshalYAML(value)
		g.Expect(err).NotTo(HaveOccurred())

		g.Expect(string(asJSON) + string(asYAML)).NotTo(MatchRegexp(`[^\n\P{C}]|\p{Zl}`))
		g.Expect(asJSON).To(MatchJSON(raw))
		g.Expect(yaml.YAMLToJSON(asYAML)).To(MatchJSON(raw))
	})
})
