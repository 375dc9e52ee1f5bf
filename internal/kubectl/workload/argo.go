package workload

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const workflowTemplateKind, clusterWorkflowTemplateKind = "WorkflowTemplate", "ClusterWorkflowTemplate"

// maxCalls limits how often one workflow's templates are called, and maxCallDepth how deep.
const maxCalls, maxCallDepth = 5000, 50

type workflowSpec struct {
	podSettings
	Entrypoint           string            `json:"entrypoint"`
	OnExit               string            `json:"onExit"`
	Arguments            arguments         `json:"arguments"`
	Templates            []json.RawMessage `json:"templates"`
	TemplateDefaults     json.RawMessage   `json:"templateDefaults"`
	WorkflowTemplateRef  *templateRef      `json:"workflowTemplateRef"`
	Parallelism          int               `json:"parallelism"`
	Suspend              *bool             `json:"suspend"`
	PodPriorityClassName string            `json:"podPriorityClassName"`
	PodMetadata          metav1.ObjectMeta `json:"podMetadata"`
	HostNetwork          bool              `json:"hostNetwork"`
}

type templateRef struct {
	Name         string `json:"name"`
	Template     string `json:"template"`
	ClusterScope bool   `json:"clusterScope"`
}

type arguments struct {
	Parameters []struct {
		Name    string  `json:"name"`
		Value   *scalar `json:"value"`
		Default *scalar `json:"default"`
	} `json:"parameters"`
}

// scalar is text, for which Argo takes any JSON value.
type scalar string

// UnmarshalJSON keeps the JSON of a value that is no string.
func (s *scalar) UnmarshalJSON(content []byte) error {
	if bytes.HasPrefix(content, []byte(`"`)) {
		return json.Unmarshal(content, (*string)(s))
	}
	*s = scalar(content)
	return nil
}

// values names each parameter that has a value as a template refers to it.
func (a arguments) values(prefix string) map[string]string {
	values := map[string]string{}
	for _, p := range a.Parameters {
		if value := cmp.Or(p.Value, p.Default); value != nil {
			values[prefix+p.Name] = string(*value)
		}
	}
	return values
}

// argoTemplate is one template of a workflow, with its parameters filled in.
type argoTemplate struct {
	argoPod
	Name        string   `json:"name"`
	Parallelism int      `json:"parallelism"`
	Steps       [][]call `json:"steps"`
	DAG         struct {
		Tasks []call `json:"tasks"`
	} `json:"dag"`
	Resource struct {
		Action   string `json:"action"`
		Manifest string `json:"manifest"`
	} `json:"resource"`

	// content is the template as it was written.
	content json.RawMessage
}

// library is the templates of one object, by name.
type library map[string]json.RawMessage

// workflow follows a workflow from its entrypoint.
type workflow struct {
	*source
	spec      workflowSpec
	globals   map[string]string
	libraries map[templateRef]library
	// callers are the templates that are being followed, the outermost first.
	callers []*argoTemplate
	calls   int
}

func readWorkflow(s *source) {
	w := &workflow{source: s, libraries: map[templateRef]library{}}
	if !w.readSpec() {
		return
	}
	// A WorkflowTemplate runs by itself only if it has an entrypoint and nothing else calls it.
	if strings.HasSuffix(s.Kind, workflowTemplateKind) && (w.spec.Entrypoint == "" || s.called[objectKey{s.Kind, "", s.Name}]) {
		s.passedOver = w.spec.Entrypoint == "" && !s.called[objectKey{s.Kind, "", s.Name}]
		return
	}
	s.suspended(w.spec.Suspend)
	own := libraryOf(&w.spec)
	steps := w.follow(own, call{Template: w.spec.Entrypoint})
	if w.spec.OnExit != "" {
		steps = append(steps, w.follow(own, call{Template: w.spec.OnExit})...)
	}
	for i, step := range distinct(limit(steps, w.spec.Parallelism)) {
		for _, t := range step {
			t.Step, t.Pod = i, t.Pod.DeepCopy()
			labels := map[string]string{"workflows.argoproj.io/workflow": s.Name}
			if t.created {
				labels = nil
			}
			s.add(t, labels)
		}
	}
	s.note("Argo's runtime adds an init and a wait container, whose resources come from its controller's settings and are not counted; " +
		"unless their limits equal their requests, no CPUs of the pod are pinned")
}

// readSpec lays the object's spec over that of the WorkflowTemplate that it names.
func (w *workflow) readSpec() bool {
	own := w.object.Object["spec"]
	if w.Kind == "CronWorkflow" {
		own, _, _ = unstructured.NestedFieldNoCopy(w.object.Object, "spec", "workflowSpec")
	}
	w.keep(decodeValue(w.Where+", spec", own, &w.spec, inResources))
	w.globals = map[string]string{"workflow.name": w.Name, "workflow.namespace": w.Namespace}
	if ref := w.spec.WorkflowTemplateRef; ref != nil && w.err == nil {
		base := w.workflowTemplate(*ref)
		if base == nil {
			return false
		}
		w.spec, w.globals = *base, overlay(w.globals, base.Arguments.values("workflow.parameters."))
		w.spec.Arguments = arguments{}
		w.keep(decodeValue(w.Where+", spec", own, &w.spec, inResources))
	}
	w.globals = overlay(w.globals, w.spec.Arguments.values("workflow.parameters."))
	return w.err == nil
}

func (ref templateRef) kind() string {
	if ref.ClusterScope {
		return clusterWorkflowTemplateKind
	}
	return workflowTemplateKind
}

// workflowTemplate looks among the files, and then in the cluster.
func (w *workflow) workflowTemplate(ref templateRef) *workflowSpec {
	namespace := w.Namespace
	if ref.ClusterScope {
		namespace = w.reader.Namespace // that under which the objects without one are indexed
	}
	var content []byte
	if object, among := w.byName[objectKey{ref.kind(), namespace, ref.Name}]; among {
		content, _ = json.Marshal(object.Object) // it was decoded from JSON
	} else if w.Get != nil {
		content = w.Get(argoGroup, ref.kind(), namespace, ref.Name)
	}
	if content == nil {
		w.block("%s %.253s %s, so its pods are not known; give it with -f", ref.kind(), ref.Name, unread)
		return nil
	}
	var object struct {
		Spec workflowSpec `json:"spec"`
	}
	w.keep(decodeJSON(w.Where+", "+ref.kind()+" "+ref.Name, content, &object, inResources))
	return &object.Spec
}

// indexCalls notes the WorkflowTemplates to which an object of Argo refers, other than itself.
func (s *source) indexCalls() {
	if groupOf(s.object) != argoGroup {
		return
	}
	for _, field := range []string{"workflowTemplateRef", "templateRef"} {
		for _, f := range search(s.object.Object, func(part map[string]any) bool { return part[field] != nil }) {
			var ref templateRef
			if decodeValue(s.Where, f.part[field], &ref, inResources) == nil && (ref.kind() != s.Kind || ref.Name != s.Name) {
				s.called[objectKey{ref.kind(), "", ref.Name}] = true
			}
		}
	}
}

func libraryOf(spec *workflowSpec) library {
	all := library{}
	for _, content := range spec.Templates {
		var named reference
		if json.Unmarshal(content, &named) == nil {
			all[named.Name] = content
		}
	}
	return all
}

// follow returns the steps of one call, whose loop has been resolved.
func (w *workflow) follow(from library, c call) []step {
	from, content := w.resolve(from, c)
	if content == nil || w.err != nil {
		return nil
	}
	// A template that calls itself needs no pod that it has not needed before.
	if slices.ContainsFunc(w.callers, func(caller *argoTemplate) bool { return bytes.Equal(caller.content, content) }) {
		return nil
	}
	w.calls++
	if w.calls > maxCalls || len(w.callers) == maxCallDepth {
		w.fail("its templates are called more than %d times or %d deep, which is the most that is followed", maxCalls, maxCallDepth)
		return nil
	}
	t, values := w.instantiate(content, c.Arguments)
	name := cmp.Or(t.Name, c.Name)
	if action := t.Resource.Action; action == "create" || action == "apply" {
		return w.created(name, t.Resource.Manifest)
	}
	if pod := w.podFor(t, values); pod != nil {
		return []step{{{Name: name, Path: "spec.templates", Replicas: 1, Pod: pod, Elastic: true, Estimated: true}}}
	}
	w.callers = append(w.callers, t)
	defer func() { w.callers = w.callers[:len(w.callers)-1] }()
	var steps []step
	for _, together := range slices.Concat(t.Steps, levels(t.DAG.Tasks)) {
		steps = append(steps, w.followAll(from, together)...)
	}
	return distinct(limit(steps, t.Parallelism))
}

// resolve finds the template that a call names, and the library in which that template's own calls are looked up.
func (w *workflow) resolve(from library, c call) (library, json.RawMessage) {
	name := c.Template
	switch {
	case len(c.Inline) > 0:
		return from, c.Inline
	case c.TemplateRef != nil:
		object := templateRef{Name: c.TemplateRef.Name, ClusterScope: c.TemplateRef.ClusterScope}
		if _, tried := w.libraries[object]; !tried {
			w.libraries[object] = nil
			if spec := w.workflowTemplate(object); spec != nil {
				w.libraries[object] = libraryOf(spec)
			}
		}
		from, name = w.libraries[object], c.TemplateRef.Template
	}
	switch {
	case from == nil:
	case strings.Contains(name, "{{"):
		w.block("which template is meant by %.70q is known only when the workflow runs", name)
	case from[name] == nil:
		w.fail("there is no template %.70q; check the entrypoint and the steps", name)
	}
	return from, from[name]
}

// instantiate fills in a template's parameters, and lays it over the workflow's templateDefaults.
func (w *workflow) instantiate(content json.RawMessage, given arguments) (*argoTemplate, map[string]string) {
	var header struct {
		Inputs arguments `json:"inputs"`
	}
	if err := json.Unmarshal(w.fill(content, w.globals), &header); err != nil {
		w.fail("the inputs of a template: %.300s", err.Error())
	}
	const inputs = "inputs.parameters."
	values := overlay(w.globals, header.Inputs.values(inputs), given.values(inputs))
	if len(w.callers) == 0 {
		for name, value := range w.globals { // the workflow's arguments are also those of its entrypoint
			if parameter, found := strings.CutPrefix(name, "workflow.parameters."); found {
				values[inputs+parameter] = value
			}
		}
	}
	t := &argoTemplate{content: content}
	w.keep(decodeJSON(w.Where+", a template", w.fill(content, values), t, inResources))
	if len(w.spec.TemplateDefaults) > 0 && t.runsPod() {
		var defaults argoPod
		w.keep(decodeJSON(w.Where+", spec.templateDefaults", w.fill(w.spec.TemplateDefaults, values), &defaults, inResources))
		t.takeDefaults(&defaults)
	}
	return t, values
}

var argoTag = regexp.MustCompile(`\{\{\s*([\w.-]+)\s*\}\}`)

// fill replaces the tags whose values are known.
func (w *workflow) fill(content []byte, values map[string]string) []byte {
	filled, err := w.expand(content, argoTag, func(groups [][]byte) []byte {
		if value, known := values[string(groups[1])]; known {
			return escaped(value)
		}
		return nil
	})
	if err != nil {
		w.fail("%w", err)
		return []byte("{}")
	}
	return filled
}
