package userfile_test

import (
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/kubectl/userfile"
	"github.com/nearside-operator/nearside/internal/text/limits"
)

func TestUserfile(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "User files")
}

func readPods(text string) ([]string, error) {
	documents, err := userfile.Parse("f.yaml", strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	if documents, err = userfile.Objects(documents); err != nil {
		return nil, err
	}
	var pods []string
	for _, document := range documents {
		var pod corev1.Pod
		if err := document.Decode(&pod); err != nil {
			return nil, err
		}
		pods = append(pods, pod.Kind+"/"+pod.Name)
	}
	return pods, nil
}

func utf16(order unicode.Endianness, text string) string {
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return encoded
}

const (
	podA  = "kind: Pod\nmetadata:\n  name: a\n"
	podB  = "kind: Pod\nmetadata:\n  name: b\n"
	clean = podA + "---\n" + podB
)

var _ = DescribeTable("a file with two pods",
	func(text string) { Expect(readPods(text)).To(Equal([]string{"Pod/a", "Pod/b"})) },
	Entry("clean", clean),
	Entry("with CRLF", strings.ReplaceAll(clean, "\n", "\r\n")),
	Entry("with CR alone", strings.ReplaceAll(clean, "\n", "\r")),
	Entry("with a byte order mark", "\ufeff"+clean),
	Entry("joined from files that each had one", "\ufeff"+podA+"\ufeff---\n"+podB),
	Entry("in little-endian UTF-16", utf16(unicode.LittleEndian, clean)),
	Entry("in big-endian UTF-16", utf16(unicode.BigEndian, clean)),
	Entry("with a comment in Latin-1", "# caf\xe9\n"+clean),
	Entry("ending in Ctrl-Z", clean+"\x1a"),
	Entry("with empty documents", "---\n# nothing\n---\n"+clean+"...\n---\n"),
	Entry("as a JSON stream indented by tabs", "{\n\t\"kind\":\"Pod\",\"metadata\":{\"name\":\"a\"}}\n"+`{"kind":"Pod","metadata":{"name":"b"}}`),
	Entry("as a List that overrides an anchor", "kind: List\nitems:\n- &a {kind: Pod, metadata: {name: a}}\n- <<: *a\n  metadata: {name: b}\n"),
	Entry("as a PodList, whose items have no kind", `{"kind":"PodList","items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}]}`),
)

var _ = DescribeTable("a faulty file",
	func(text, want string) { Expect(readPods(text)).Error().To(MatchError(ContainSubstring(want))) },
	Entry("misspells a field", podA+"---\nspec: {containers: [{}, {resorces: {}}]}",
		`f.yaml, document 2: spec.containers[1]: unknown field "resorces"; did you mean "resources"?`),
	Entry("has the wrong case", "Spec: {}", `f.yaml: unknown field "Spec"; did you mean "spec"?`),
	Entry("misplaces a field", "containers: []", "the fields here are apiVersion, kind, metadata, spec, status"),
	Entry("has a bad quantity", "spec: {containers: [{resources: {limits: {memory: 4GB}}}]}",
		`spec.containers[0].resources.limits.memory: want an amount such as 4, 500m or 16Gi, found "4GB"`),
	Entry("leaves text unquoted", "metadata: {labels: {fast: yes}}", "metadata.labels.fast: want text, found true; put the value in quotes"),
	Entry("quotes a number", `spec: {priority: "1"}`, `spec.priority: want a whole number without quotes, found "1"`),
	Entry("has a mapping for a list", "spec: {containers: {name: a}}", "spec.containers: want a list, found a mapping"),
	Entry("forgets the separator", podA+podB, `line 4: "kind" is already set on line 1`),
	Entry("repeats a JSON key", `{"kind":"Pod","kind":"Pod"}`, `duplicate field "kind"`),
	Entry("indents with a tab", "metadata:\n\tname: a\n", "line 2 is indented with a tab"),
	Entry("has a no-break space", "kind:\u00a0Pod\nmetadata: {}\n", "line 1 has a no-break space"),
	Entry("keeps its Markdown fence", "```yaml\n"+podA+"```\n", "line 1 is a Markdown fence"),
	Entry("indents only its start", "  kind: Pod\nmetadata: {name: a}\n", "f.yaml: yaml: "),
	Entry("has a value in Latin-1", "metadata: {name: caf\xe9}", "save the file as UTF-8"),
	Entry("is not text", "\x1f\x8b\x00", "not a text file"),
	Entry("has a hole in its List", "kind: List\nitems: [null]", "items: want a list of objects"),
	Entry("has a key that is null", "~: a", "a key is null"),
	Entry("nests its Lists", strings.Repeat("{kind: List, items: [", 4)+strings.Repeat("]}", 4), "Lists are nested more than 3 deep"),
	Entry("has a List of an endless kind", "items: [{}]\nkind: "+strings.Repeat("x", 1000)+"List", "there is no kind"),
	Entry("is too large", strings.Repeat(" ", limits.MaxFileSize+1), "larger than 32 MiB"),
)

var _ = It("gives YAML's values the meaning that kubectl's library does", func() {
	scalars := rapid.SampledFrom([]string{
		"a", "yes", "off", "1", "010", "0x1f", "1_000", "1.5", "1e3", "18446744073709551615", "2001-12-14", `"1"`, "'x y'", "<&>", "é", "!!binary aGk=", "~", "[]", "{}",
	})
	keys := rapid.SampledFrom([]string{"a", "on", "1", "1.5", `"null"`, "2001-12-14"})
	rapid.Check(GinkgoT(), func(t *rapid.T) {
		text := ""
		for i := range rapid.IntRange(1, 5).Draw(t, "fields") {
			text += "f" + strconv.Itoa(i) + ":\n- " + keys.Draw(t, "key") + ": " + scalars.Draw(t, "value") + "\n"
		}
		want, err := yaml.YAMLToJSON([]byte(text))
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		NewWithT(t).Expect(userfile.Parse("f", strings.NewReader(text))).To(ConsistOf(HaveField("JSON", BeEquivalentTo(want))))
	})
})
