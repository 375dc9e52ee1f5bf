package limits_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/text/limits"
)

func TestLimits(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Limits")
}

func nested(open, inner, end string, depth int) string {
	return strings.Repeat(open, depth) + inner + strings.Repeat(end, depth)
}

func checkPod(text string) error { return limits.CheckDecoding([]byte(text), &corev1.Pod{}) }

func checkYAML(text string) error { return limits.CheckFile([]byte(text), limits.AsKubectl) }

func refusal(text string) OmegaMatcher { return MatchError(ContainSubstring(text)) }

var _ = DescribeTable("an amount in JSON",
	func(amount string, want OmegaMatcher) {
		Expect(checkPod(`{"spec": {"containers": [{}, {"resources": {"limits": {"cpu": ` + amount + `}}}]}}`)).To(want)
	},
	Entry(nil, `"500m"`, Succeed()),
	Entry(nil, `4`, Succeed()),
	Entry(nil, `null`, Succeed()),
	Entry(nil, `" 1Ei "`, Succeed()),
	Entry(nil, `"1E"`, Succeed()),
	Entry(nil, `"1e-999"`, Succeed()),
	Entry(nil, `"1e1.5"`, MatchError(`spec.containers[1].resources.limits.cpu: want an amount such as 4, 500m or 16Gi, found "1e1.5"`)),
	Entry(nil, `"1e1000"`, refusal("is past 999")),
	Entry(nil, `"1e-999999999"`, refusal("is past 999")),
	Entry(nil, `1E-999999999`, refusal("is past 999")),
	Entry(nil, "\"\u00a01e-999999999 \"", refusal("is past 999")),
	Entry(nil, `"1e2147483648"`, refusal("is past 999")),
	Entry(nil, `"1e4294967297"`, refusal("is past 999")),
	Entry("of many digits", strings.Repeat("1", 65), refusal("at most 64 characters")),
)

var _ = DescribeTable("a costly amount is found",
	func(text string) { Expect(checkPod(text)).To(refusal("is past 999")) },
	Entry("behind a pointer and an embedded struct", `{"spec": {"volumes": [{"emptyDir": {"sizeLimit": "1e-9999"}}]}}`),
	Entry("under a key in another case", `{"Spec": {"OVERHEAD": {"cpu": "1e-9999"}}}`),
	Entry("under a key with an escape", `{"sp\u0065c": {"overhead": {"cpu": "1e-9999"}}}`),
	Entry("after text with quotes and brackets", `{"kind": "\\\"}]\\", "spec": {"overhead": {"cpu": "1e-9999"}}}`),
	Entry("in the name of a page size", `{"spec": {"overhead": {"hugepages\u002d1e-9999": "1"}}}`),
	Entry("in the first of two equal keys", `{"spec": {"overhead": {"cpu": "1e-9999", "cpu": "1"}}}`),
)

var _ = Describe("JSON", func() {
	It("may have text that only looks like an amount", func() {
		Expect(checkPod(`{"metadata": {"labels": {"commit": "12e45678"}}, "unknown": {"cpu": "1e-999999999"}}`)).To(Succeed())
	})

	It("is limited in depth", func() {
		Expect(limits.CheckJSON([]byte(nested("[", "", "]", limits.MaxDepth)))).To(Succeed())
		Expect(limits.CheckJSON([]byte(nested("[", "", "]", limits.MaxDepth+1)))).To(refusal("nested more than 100 deep"))
	})

	It("is limited in its number of values", func() {
		list := func(length int) []byte { return []byte("[" + strings.Repeat("1,", length-1) + "1]") }
		Expect(limits.CheckJSON(list(limits.MaxValues - 1))).To(Succeed())
		Expect(limits.CheckJSON(list(limits.MaxValues))).To(refusal("keys and values"))
	})

	It("may not list more empty objects than its size accounts for", func() {
		pods := func(count int) []byte { return []byte(`{"items": [` + strings.Repeat("{},", count) + "{}]}") }
		Expect(limits.CheckDecoding(pods(150_000), &corev1.PodList{})).To(Succeed())
		Expect(limits.CheckDecoding(pods(300_000), &corev1.PodList{})).To(refusal("empty objects"))
	})
})

// laughs has levels of aliases, each of which repeats the one before ten times.
func laughs(levels int) string {
	text := "a0: &a0 []\n"
	for i := range levels {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	return text
}

var _ = DescribeTable("YAML",
	func(text string, want OmegaMatcher) { Expect(checkYAML(text)).To(want) },
	Entry("with a few aliases", laughs(4), Succeed()),
	Entry("at the limit of depth", nested("{a: ", "1", "}", limits.MaxDepth), Succeed()),
	Entry("past it", "\n"+nested("{a: ", "1", "}", limits.MaxDepth+1), refusal("line 2: lists and mappings are nested more than 100 deep")),
	Entry("past it in block style", strings.Repeat("- ", limits.MaxDepth+1), refusal("nested more than")),
	Entry("past it through an alias", "a: &a "+nested("[", "", "]", 60)+"\nb: "+nested("[", "*a", "]", 60), refusal("nested more than")),
	Entry("with aliases of aliases", laughs(30), refusal("keys and values")),
	Entry("with many aliases of long text", "- &a "+strings.Repeat("x", 100_000)+strings.Repeat("\n- *a", 100), refusal("aliases repeat more than 8 MiB")),
	Entry("with an alias within its anchor", "&a [*a]", refusal("refers to a value that contains it")),
	Entry("with too many values", strings.Repeat("- 1\n", limits.MaxValues+1), refusal("keys and values")),
	Entry("with too many documents", strings.Repeat("---\n", limits.MaxValues+1), refusal("keys and values")),
	Entry("with bad syntax", "a: [", refusal("yaml: line 1")),
	Entry("with aliases in what only kubectl takes for a document", "~\n---#\n[&a "+strings.Repeat("x", 100_000)+strings.Repeat(",*a", 100)+"]",
		refusal("document 2: line 1: aliases repeat")),
)
