package workload

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/equality"
)

// step is pods of a workflow that run at once.
type step []Template

// call is one of a template's steps, or a task of its graph.
type call struct {
	Name         string          `json:"name"`
	Template     string          `json:"template"`
	TemplateRef  *templateRef    `json:"templateRef,omitempty"`
	Inline       json.RawMessage `json:"inline,omitempty"`
	Arguments    arguments       `json:"arguments"`
	When         string          `json:"when"`
	Dependencies []string        `json:"dependencies"`
	Depends      string          `json:"depends"`

	WithItems    []scalar `json:"withItems,omitempty"`
	WithParam    string   `json:"withParam,omitempty"`
	WithSequence *struct {
		Count scalar `json:"count"`
		Start scalar `json:"start"`
		End   scalar `json:"end"`
	} `json:"withSequence,omitempty"`
}

// followAll returns the steps of calls that start together. They are taken to advance in step with each other.
func (w *workflow) followAll(from library, calls []call) []step {
	var steps []step
	for _, c := range calls {
		if c.When != "" {
			w.note("every step that has a condition is counted")
		}
		items, times := w.loop(c)
		for _, item := range items {
			for i, more := range w.follow(from, w.withItem(c, item)) {
				if i == len(steps) {
					steps = append(steps, nil)
				}
				steps[i] = steps[i].with(more, times)
			}
		}
	}
	return steps
}

// loop returns a call's items, and how often each is run. A sequence is followed for its first number only.
func (w *workflow) loop(c call) (items []scalar, times int) {
	switch sequence := c.WithSequence; {
	case len(c.WithItems) > 0:
		return c.WithItems, 1
	case c.WithParam != "":
		if json.Unmarshal([]byte(c.WithParam), &items) == nil {
			return items, 1
		}
	case sequence != nil:
		first := cmp.Or(sequence.Start, "0")
		start, startErr := strconv.ParseInt(string(first), 10, 32)
		if count, err := strconv.ParseInt(string(sequence.Count), 10, 32); err == nil && sequence.End == "" {
			return []scalar{first}, int(max(count, 0))
		}
		if end, err := strconv.ParseInt(string(sequence.End), 10, 32); err == nil && startErr == nil {
			return []scalar{first}, int(max(end-start, start-end)) + 1
		}
	default:
		return []scalar{""}, 1
	}
	w.note("how often step %.70s runs is known only when the workflow does, and it is counted once", c.Name)
	return []scalar{""}, 1
}

// withItem fills in one item of a call's loop. An empty one is left open.
func (w *workflow) withItem(c call, item scalar) call {
	if item == "" || w.err != nil {
		return c
	}
	values := map[string]string{"item": string(item)}
	var fields map[string]scalar
	_ = json.Unmarshal([]byte(item), &fields) // only an item that is a mapping has fields
	for name, value := range fields {
		values["item."+name] = string(value)
	}
	c.WithItems, c.WithParam = nil, ""
	content, _ := json.Marshal(c) // it was decoded from JSON
	var filled call
	w.keep(decodeJSON(w.Where+", step "+c.Name, w.fill(content, values), &filled, inResources))
	return filled
}

// with adds the pods of another step, so many times over. It stops counting just past the limits.
func (s step) with(other step, times int) step {
	for _, t := range other {
		t.Replicas = min(t.Replicas*times, MaxPods+1)
		switch i := slices.IndexFunc(s, func(have Template) bool { return alike(have, t) }); {
		case i >= 0:
			s[i].Replicas = min(s[i].Replicas+t.Replicas, MaxPods+1)
		case t.Replicas > 0 && len(s) <= MaxTemplates:
			s = append(s, t)
		}
	}
	return s
}

func alike(a, b Template) bool {
	return a.Name == b.Name && equality.Semantic.DeepEqual(&a.Pod.Spec, &b.Pod.Spec)
}

// limit applies a parallelism. Where a step has more pods, each of its templates becomes a step.
func limit(steps []step, parallelism int) []step {
	var limited []step
	for _, s := range steps {
		pods := 0
		for _, t := range s {
			pods += t.Replicas
		}
		if parallelism <= 0 || pods <= parallelism {
			limited = append(limited, s)
			continue
		}
		for _, t := range s {
			t.Replicas = min(t.Replicas, parallelism)
			limited = append(limited, step{t})
		}
	}
	return limited
}

// distinct leaves out the steps that are empty, or that repeat an earlier one.
func distinct(steps []step) []step {
	var kept []step
	for _, s := range steps {
		repeats := func(earlier step) bool {
			return slices.EqualFunc(earlier, s, func(a, b Template) bool { return a.Replicas == b.Replicas && alike(a, b) })
		}
		if len(s) > 0 && len(kept) <= MaxTemplates && !slices.ContainsFunc(kept, repeats) {
			kept = append(kept, s)
		}
	}
	return kept
}

var taskName = regexp.MustCompile(`[a-zA-Z0-9][-a-zA-Z0-9]*`)

// levels groups a graph's tasks by the length of their longest chain of dependencies.
func levels(tasks []call) [][]call {
	byName, depths := map[string]*call{}, map[string]int{}
	for i := range tasks {
		byName[tasks[i].Name] = &tasks[i]
	}
	var depthOf func(*call) int
	depthOf = func(task *call) int {
		if depth, known := depths[task.Name]; known {
			return depth
		}
		depths[task.Name] = 0 // this ends a cycle
		for _, name := range slices.Concat(task.Dependencies, taskName.FindAllString(task.Depends, -1)) {
			if earlier := byName[name]; earlier != nil {
				depths[task.Name] = max(depths[task.Name], depthOf(earlier)+1)
			}
		}
		return depths[task.Name]
	}
	var all [][]call
	for i := range tasks {
		depth := depthOf(&tasks[i])
		all = append(all, make([][]call, max(depth+1-len(all), 0))...)
		all[depth] = append(all[depth], tasks[i])
	}
	return all
}
