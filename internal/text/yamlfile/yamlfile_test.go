package yamlfile_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

func TestYAMLFile(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "YAML files")
}

func readPods(text string) ([]string, error) {
	documents, err := yamlfile.Parse("f.yaml", strings.NewReader(text), limits.Strict)
	if err != nil {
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
	Entry("with a byte order mark", "\ufeff"+clean),
	Entry("in little-endian UTF-16", utf16(unicode.LittleEndian, clean)),
	Entry("in big-endian UTF-16", utf16(unicode.BigEndian, clean)),
	Entry("with a comment in Latin-1", "# caf\xe9\n"+clean),
	Entry("with empty documents", "---\n# nothing\n---\n"+clean+"...\n---\n"),
	Entry("as a JSON stream indented by tabs", "{\n\t\"kind\":\"Pod\",\"metadata\":{\"name\":\"a\"}}\n"+`{"kind":"Pod","metadata":{"name":"b"}}`),
	Entry("with a key that overrides an anchor", podA+"---\n<<: {kind: Pod, metadata: {name: a}}\nmetadata: {name: b}\n"),
)

var _ = DescribeTable("a faulty file",
	func(text, want string) { Expect(readPods(text)).Error().To(MatchError(ContainSubstring(want))) },
	Entry("misspells a field", podA+"---\nspec: {containers: [{}, {resorces: {}}]}",
		`f.yaml, document 2: unknown field "spec.containers[1].resorces"; check its spelling`),
	Entry("has the wrong case", "Spec: {}", `f.yaml: unknown field "Spec"`),
	Entry("misplaces a field", "containers: []", `unknown field "containers"; check its spelling and indentation`),
	Entry("has a bad quantity", "spec: {containers: [{resources: {limits: {memory: 4GB}}}]}",
		`spec.containers[0].resources.limits.memory: want an amount such as 4, 500m or 16Gi, found "4GB"`),
	Entry("leaves text unquoted", "metadata: {labels: {fast: yes}}", "metadata.labels.fast: want text, found true; put the value in quotes"),
	Entry("quotes a number", `spec: {priority: "1"}`, `spec.priority: want a whole number without quotes, found "1"`),
	Entry("has a mapping for a list", "spec: {containers: {name: a}}", "spec.containers: want a list, found a mapping"),
	Entry("forgets the separator", podA+podB, `line 4: "kind" is already set on line 1`),
	Entry("repeats a JSON key", `{"kind":"Pod","kind":"Pod"}`, `duplicate field "kind"`),
	Entry("indents with a tab", "metadata:\n\tname: a\n", "f.yaml: yaml: line 2"),
	Entry("indents only its start", "  kind: Pod\nmetadata: {name: a}\n", "f.yaml: text follows the end of the document"),
	Entry("parts its documents with CR alone", strings.ReplaceAll(clean, "\n", "\r"), "text follows the end of the document"),
	Entry("has a bad time", "metadata: {creationTimestamp: noon}", `metadata.creationTimestamp: cannot use "noon"`),
	Entry("has a list for an amount", "spec: {overhead: {cpu: [1]}}", "spec.overhead.cpu: cannot use a list"),
	Entry("is not text", "\x1f\x8b\x00", "f.yaml: yaml: control characters"),
	Entry("has a key that is null", "~: a", "unsupported map key"),
	Entry("is too large", strings.Repeat(" ", limits.MaxFileSize+1), "larger than 32 MiB"),
)
