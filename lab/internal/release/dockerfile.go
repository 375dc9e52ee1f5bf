// Package release makes what a release publishes: images, the stamped bundle,
// the catalog and the plugin's archives. The same input gives the same bytes.
package release

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// The path that Docker gives an image that sets none.
const defaultPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// stage is the last stage of a Dockerfile. It must start from scratch and run
// nothing, which is what lets it be built without a container engine.
type stage struct {
	config v1.Config
	copies []copyStep
	// given are the build's arguments, and args those that the stage has declared.
	given, args map[string]string
}

type copyStep struct{ source, target string }

func parseLastStage(dockerfile string, given map[string]string) (*stage, error) {
	text, err := os.ReadFile(dockerfile)
	if err != nil {
		return nil, err
	}
	lines, from := strings.Split(string(text), "\n"), -1
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
		if strings.HasPrefix(lines[i], "FROM ") {
			from = i
		}
	}
	if from < 0 || lines[from] != "FROM scratch" {
		return nil, fmt.Errorf("%s: the last stage must begin with FROM scratch", dockerfile)
	}
	s := &stage{config: v1.Config{Env: []string{defaultPath}, Labels: map[string]string{}}, given: given, args: map[string]string{}}
	for i := from + 1; i < len(lines); i++ {
		if lines[i] == "" || lines[i][0] == '#' {
			continue
		}
		if err := s.apply(lines[i]); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", dockerfile, i+1, err)
		}
	}
	return s, nil
}

func (s *stage) apply(line string) error {
	instruction, rest, _ := strings.Cut(line, " ")
	switch instruction {
	case "ENTRYPOINT":
		return parseCommand(rest, &s.config.Entrypoint)
	case "CMD":
		return parseCommand(rest, &s.config.Cmd)
	case "COPY":
		return s.copy(strings.Fields(rest))
	case "ARG", "ENV", "LABEL", "USER":
		if rest == "" || strings.ContainsAny(rest, " \t\"'\\") {
			return fmt.Errorf("%s takes one unquoted word here", instruction)
		}
		s.set(instruction, s.expand(rest))
		return nil
	default:
		return fmt.Errorf("%s needs a container engine; move it to an earlier stage", instruction)
	}
}

func (s *stage) set(instruction, word string) {
	key, value, _ := strings.Cut(word, "=")
	switch instruction {
	case "ARG":
		if given, ok := s.given[key]; ok {
			value = given
		}
		s.args[key] = value
	case "ENV":
		s.config.Env = append(s.config.Env, word)
	case "LABEL":
		s.config.Labels[key] = value
	case "USER":
		s.config.User = word
	}
}

func (s *stage) copy(words []string) error {
	if len(words) > 0 && words[0] == "--from=dist" {
		words = words[1:]
	}
	if len(words) != 2 || strings.HasPrefix(words[0], "--") || !path.IsAbs(words[1]) {
		return errors.New("write COPY [--from=dist] SOURCE /TARGET")
	}
	s.copies = append(s.copies, copyStep{source: s.expand(words[0]), target: s.expand(words[1])})
	return nil
}

func (s *stage) expand(word string) string {
	return os.Expand(word, func(name string) string { return s.args[name] })
}

func parseCommand(text string, into *[]string) error {
	if json.Unmarshal([]byte(text), into) != nil {
		return errors.New("the image has no shell; write the command as a JSON array")
	}
	return nil
}
