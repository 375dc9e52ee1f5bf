package limits

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// CheckJSON checks the nesting and the number of values of a JSON file. It leaves syntax to the parser.
func CheckJSON(data []byte) error {
	s := scanner{data: data}
	if err := s.scan(); err != nil {
		return err
	}
	if s.values > MaxValues {
		return errTooManyValues
	}
	return nil
}

// CheckDecoding checks what it would cost to decode JSON into a value like target: its nesting,
// its quantities, and the memory for its lists. It leaves syntax to the parser.
//
// It needs the type, because "1e4567" is a costly quantity but an ordinary label.
func CheckDecoding(data []byte, target any) error {
	s := scanner{data: data, root: shapeOf(reflect.TypeOf(target))}
	if err := s.scan(); err != nil {
		return err
	}
	return checkGrowth(s.decodedSize, len(data))
}

func checkGrowth(decodedSize, size int) error {
	if limit := max(minDecodedSize, maxGrowth*size); decodedSize > limit {
		return fmt.Errorf("it lists so many empty objects that they would take %d MiB, and the limit for its size is %d MiB", decodedSize>>20, limit>>20)
	}
	return nil
}

// CheckValues calls check with each value of the JSON and the type that it has in target. An error gets the
// value's path. Lists and mappings are passed empty, before their contents.
func CheckValues(data []byte, target any, check func(value []byte, t reflect.Type) error) error {
	s := scanner{data: data, root: shapeOf(reflect.TypeOf(target)), check: check}
	return s.scan()
}

// scanner makes one pass over JSON. The standard library's tokens would take longer than the decoding itself.
type scanner struct {
	data  []byte
	root  *shape
	open  []collection
	check func(value []byte, t reflect.Type) error

	values, decodedSize int
}

// collection is a list or a mapping whose end has not been reached.
type collection struct {
	shape *shape
	list  bool
	// selfChecked is set within a type that has its own UnmarshalJSON, which checks its own quantities.
	selfChecked bool
	// items counts a list's values so far. key is that of a mapping's current value, or nil if a key comes next.
	items int
	key   []byte
}

func (s *scanner) scan() error {
	for rest := s.data; len(rest) > 0; {
		length := tokenLength(rest)
		if err := s.take(rest[:length]); err != nil {
			return err
		}
		rest = rest[length:]
	}
	return nil
}

func tokenLength(data []byte) int {
	if data[0] == '"' {
		for i := 1; i < len(data); i++ {
			switch data[i] {
			case '\\':
				i++
			case '"':
				return i + 1
			}
		}
		return len(data)
	}
	for i, c := range data {
		switch c {
		case ' ', '\t', '\r', '\n', ':', ',', '{', '}', '[', ']', '"':
			return max(i, 1)
		}
	}
	return len(data)
}

func (s *scanner) take(token []byte) error {
	var parent *collection
	if len(s.open) > 0 {
		parent = &s.open[len(s.open)-1]
	}
	switch token[0] {
	case ' ', '\t', '\r', '\n', ':':
		return nil
	case ',':
		if parent != nil {
			parent.key = nil
		}
		return nil
	case '}', ']':
		s.open = s.open[:max(len(s.open)-1, 0)]
		return nil
	}
	s.values++
	switch {
	case parent == nil:
		return s.takeValue(token, s.root, false)
	case parent.list:
		parent.items++
	case parent.key == nil:
		parent.key = token
		return s.checkResourceName(parent)
	}
	return s.takeValue(token, parent.shape.child(parent.key), parent.selfChecked)
}

func (s *scanner) takeValue(token []byte, of *shape, selfChecked bool) error {
	if of != nil && of.orOne && token[0] != '[' {
		of = of.element
	}
	if of != nil {
		s.decodedSize += of.size
	}
	if s.check != nil && of != nil && !selfChecked {
		value := cmp.Or(map[byte]string{'{': "{}", '[': "[]"}[token[0]], string(token))
		if err := s.check([]byte(value), of.goType); err != nil {
			return s.locate(err)
		}
	}
	switch {
	case token[0] == '{' || token[0] == '[':
		if len(s.open) == MaxDepth {
			return errTooDeep
		}
		s.open = append(s.open, collection{shape: of, list: token[0] == '[', selfChecked: selfChecked || of != nil && of.custom})
	case of != nil && of.amount && !selfChecked && string(token) != "null":
		// Quantity.UnmarshalJSON trims the same, and resolves no escapes either.
		text := bytes.TrimSpace(bytes.Trim(token, `"`))
		_, err := ParseAmount(string(text))
		return s.locate(err)
	}
	return nil
}

// checkResourceName checks the page size in a key such as hugepages-2Mi, which is parsed as a quantity later.
func (s *scanner) checkResourceName(c *collection) error {
	if c.shape == nil || c.shape.element == nil || !c.shape.element.amount {
		return nil
	}
	name := string(bytes.Trim(c.key, `"`))
	if strings.Contains(name, `\`) {
		_ = json.Unmarshal(c.key, &name) // the parser reports a bad escape
	}
	size, isPages := strings.CutPrefix(name, corev1.ResourceHugePagesPrefix)
	if !isPages {
		return nil
	}
	return s.locate(CheckAmount(size))
}

// locate puts the path of the current value before an error, if there is one.
func (s *scanner) locate(err error) error {
	if err == nil || len(s.open) == 0 {
		return err
	}
	var path strings.Builder
	for _, c := range s.open {
		if c.list {
			fmt.Fprintf(&path, "[%d]", c.items-1)
		} else {
			fmt.Fprintf(&path, ".%.100s", bytes.Trim(c.key, `"`))
		}
	}
	return fmt.Errorf("%s: %w", strings.TrimPrefix(path.String(), "."), err)
}
