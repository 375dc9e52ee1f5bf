package condition

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nearside-operator/nearside/internal/text"
)

// knownOutcome is an outcome that retrying cannot change. A watch wakes the controller when it clears.
type knownOutcome struct {
	reason, message string
	passing         bool
}

func (o *knownOutcome) Error() string { return o.message }

// Blocked is an error that needs a person. Its message names the object, the cause and the remedy.
func Blocked(reason, format string, args ...any) error {
	return &knownOutcome{reason: reason, message: fmt.Sprintf(format, args...)}
}

// Waiting is an error that will pass by itself.
func Waiting(reason, format string, args ...any) error {
	return &knownOutcome{reason: reason, message: fmt.Sprintf(format, args...), passing: true}
}

// Faults returns the parts of an outcome that are worth a retry.
func Faults(outcome error) []error {
	return slices.DeleteFunc(flatten(outcome), func(err error) bool {
		_, known := errors.AsType[*knownOutcome](err)
		return known
	})
}

// Summarize gives the state that an outcome amounts to. Its gravest part sets the reason.
func Summarize(outcome error) (state, reason, message string) {
	var faults, blocks, waits []*knownOutcome
	for _, err := range flatten(outcome) {
		switch o, known := errors.AsType[*knownOutcome](err); {
		case !known:
			faults = append(faults, &knownOutcome{reason: ReasonInternalError, message: err.Error()})
		case o.passing:
			waits = append(waits, o)
		default:
			blocks = append(blocks, o)
		}
	}
	all := slices.Concat(faults, blocks, waits)
	if len(all) == 0 {
		return Available, Available, ""
	}
	messages := make([]string, len(all))
	for i, o := range all {
		messages[i] = o.message
	}
	state = Degraded
	if all[0].passing {
		state = Progressing
	}
	return state, all[0].reason, Sentences(messages)
}

func flatten(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error }) // only a Join at this level is a list
	if !ok {
		if err == nil {
			return nil
		}
		return []error{err}
	}
	var parts []error
	for _, part := range joined.Unwrap() {
		parts = append(parts, flatten(part)...)
	}
	return parts
}

// Names lists the first few names, and counts the rest.
func Names(names []string) string { return text.Some(names, 5) }

// Sentences joins the first few messages, and counts the rest.
func Sentences(messages []string) string {
	const few = 10
	if len(messages) <= few {
		return strings.Join(messages, ". ")
	}
	return fmt.Sprintf("%s. And %d more", strings.Join(messages[:few], ". "), len(messages)-few)
}
