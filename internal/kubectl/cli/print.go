package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/text"
)

// format is the value of -o. Empty means text.
type format string

const (
	formatJSON format = "json"
	formatYAML format = "yaml"
)

func (f *format) String() string { return string(*f) }

func (*format) Type() string { return "format" }

func (f *format) Set(value string) error {
	*f = format(strings.ToLower(value))
	if *f != formatJSON && *f != formatYAML && *f != "" {
		return errors.New("use json or yaml")
	}
	return nil
}

// emit prints an answer in the format that was asked for.
func emit[T any](a *app, value T, asText func(*plainText, T)) error {
	var out []byte
	var err error
	switch a.output {
	case formatJSON:
		out, err = json.MarshalIndent(value, "", "  ")
		out = append(text.EscapeJSON(out), '\n')
	case formatYAML:
		out, err = text.MarshalYAML(value)
	default:
		t := &plainText{unicode: a.hasUnicode()}
		asText(t, value)
		out = t.Bytes()
	}
	if err == nil {
		a.progress.clear()
		_, err = a.Out.Write(out)
	}
	return err
}

// emitAll prints one answer as it is, and several as a List, as kubectl does.
func emitAll[T any](a *app, values []T, asText func(*plainText, T)) error {
	if len(values) == 1 {
		return emit(a, values[0], asText)
	}
	return emit(a, answer.List[T]{Header: answer.NewHeader("List"), Items: values}, func(t *plainText, list answer.List[T]) {
		for _, value := range list.Items {
			t.gap()
			asText(t, value)
		}
	})
}

func (a *app) hasUnicode() bool {
	locale := strings.ToUpper(cmp.Or(a.Getenv("LC_ALL"), a.Getenv("LC_CTYPE"), a.Getenv("LANG")))
	return strings.Contains(locale, "UTF-8") || strings.Contains(locale, "UTF8")
}

// plainText is an answer for people. Nothing from a cluster or a file gets through it as a control character.
type plainText struct {
	bytes.Buffer
	unicode bool
}

func (t *plainText) linef(format string, args ...any) {
	t.WriteString(text.Printable(fmt.Sprintf(format, args...), "") + "\n")
}

// gap puts an empty line between two paragraphs.
func (t *plainText) gap() {
	if t.Len() > 0 && !bytes.HasSuffix(t.Bytes(), []byte("\n\n")) {
		t.WriteByte('\n')
	}
}

// table prints rows, the first of which is the heading, as a paragraph.
func (t *plainText) table(rows [][]string) {
	var aligned bytes.Buffer
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(w, text.Printable(cell, ""), "\t")
		}
		fmt.Fprintln(w)
	}
	_ = w.Flush() // writing to a buffer cannot fail
	t.gap()
	for line := range strings.Lines(aligned.String()) {
		t.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
}

// labelled prints each line after a label, as a paragraph.
func (t *plainText) labelled(label string, lines []string) {
	if len(lines) > 0 {
		t.gap()
	}
	for _, line := range lines {
		t.linef("%s: %s.", label, line)
	}
}

func (t *plainText) notes(header answer.Header) { t.labelled("Note", header.Notes) }

func poolName(pool string) string { return cmp.Or(pool, "(none)") }

func subjectName(ref answer.Ref) string { return fmt.Sprintf("%s %s", ref.Kind, ref) }
