package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/nearside-operator/nearside/internal/text"
)

const (
	minInterval = time.Second
	// restFactor has a watch rest that many times as long as a reading took, which spares a large cluster's API server.
	restFactor = 4
	// clearScreen moves the cursor to the top left, and erases all below it.
	clearScreen = "\x1b[H\x1b[J"
)

// watch has show print its answer again and again, until it is interrupted.
// A failure ends the watch only if it is the first reading's, as the cluster may come back.
func (a *app) watch(ctx context.Context, interval time.Duration, show func(context.Context, *app) error) error {
	switch {
	case a.offline():
		return errors.New("--watch needs a cluster; a file does not change")
	case interval < minInterval:
		return fmt.Errorf("--interval is %s; give %s or more", interval, minInterval)
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	w := &watcher{app: a}
	for {
		start := a.Now()
		frame, err := a.capture(ctx, show)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && w.frame == nil:
			return err
		}
		if err := w.print(frame, err); err != nil {
			return err
		}
		a.progress.terminal = nil // from here on, the last answer stays in view
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(max(interval, restFactor*a.Now().Sub(start))):
		}
	}
}

// capture returns what show prints.
func (a *app) capture(ctx context.Context, show func(context.Context, *app) error) ([]byte, error) {
	var out bytes.Buffer
	inner := *a
	inner.Out = &out
	err := show(ctx, &inner)
	return out.Bytes(), err
}

// watcher remembers what a watch has shown.
type watcher struct {
	*app
	// frame is the last answer, which was read at that time, and problem is why the reading after it failed.
	frame   []byte
	at      time.Time
	problem string
}

func (w *watcher) print(frame []byte, failure error) error {
	before := *w
	if failure != nil {
		w.problem = text.Printable(failure.Error(), "")
	} else {
		w.frame, w.at, w.problem = frame, w.Now(), ""
	}
	if width, height, isScreen := w.screenSize(); isScreen {
		return w.redraw(width, height)
	}
	var err error
	switch {
	case w.problem != "" && w.problem != before.problem:
		_, err = fmt.Fprintf(w.ErrOut, "error: %s; trying again\n", w.problem)
	case w.problem == "" && (before.problem != "" || !bytes.Equal(w.frame, before.frame)):
		_, err = fmt.Fprintf(w.Out, "%s%s", w.separator(), w.frame)
	}
	return err
}

// screenSize is 0 by 0 for a terminal that does not tell.
func (w *watcher) screenSize() (width, height int, isScreen bool) {
	file, isFile := w.Out.(*os.File)
	if !isFile || w.output != "" || w.Getenv("TERM") == "dumb" {
		return 0, 0, false
	}
	width, height, err := term.GetSize(int(file.Fd()))
	return width, height, err == nil
}

// separator goes before each answer in a stream. JSON needs none.
func (w *watcher) separator() string {
	switch w.output {
	case formatJSON:
		return ""
	case formatYAML:
		return "---\n"
	}
	return "--- " + w.at.Format(time.RFC3339) + "\n"
}

// redraw cuts the answer to the screen, so that its top stays in view.
func (w *watcher) redraw(width, height int) error {
	lines := []string{"As of " + w.at.Format(time.TimeOnly) + ". Ctrl-C ends the watch.\n"}
	if w.problem != "" {
		lines = append(lines, "Trying again: "+w.problem+"\n")
	}
	lines = slices.AppendSeq(append(lines, "\n"), strings.Lines(string(w.frame)))
	// The cursor takes the last row.
	if width > 0 && linesWithin(lines, width, height-1) < len(lines) {
		kept := linesWithin(lines, width, height-2)
		lines = append(lines[:kept], fmt.Sprintf("... and %d more lines; --pool or --limit shows fewer.\n", len(lines)-kept))
	}
	_, err := fmt.Fprint(w.Out, clearScreen+strings.Join(lines, ""))
	return err
}

// linesWithin counts the first lines that fit in that many rows, where a long line wraps.
func linesWithin(lines []string, width, rows int) int {
	for i, line := range lines {
		rows -= 1 + max(utf8.RuneCountInString(line)-2, 0)/width
		if rows < 0 {
			return i
		}
	}
	return len(lines)
}
