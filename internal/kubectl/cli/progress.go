package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/nearside-operator/nearside/internal/text"
)

// progress is one line on a terminal that says what long work is doing. Elsewhere it is silent.
type progress struct {
	// terminal is nil if standard error is not a terminal.
	terminal io.Writer
	now      func() time.Time
	// next is the earliest time for a line, so that quick work shows none.
	next  time.Time
	width int
}

const progressDelay, progressInterval = 500 * time.Millisecond, 100 * time.Millisecond

func newProgress(env Environment) *progress {
	p := &progress{now: env.Now, next: env.Now().Add(progressDelay)}
	if file, ok := env.ErrOut.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.terminal = file
	}
	return p
}

func (p *progress) show(format string, args ...any) {
	if p.terminal == nil || p.now().Before(p.next) {
		return
	}
	line := text.Printable(fmt.Sprintf(format, args...), "")
	p.width, p.next = max(p.width, len(line)), p.now().Add(progressInterval)
	fmt.Fprintf(p.terminal, "\r%-*s", p.width, line)
}

func (p *progress) clear() {
	if p.width > 0 {
		fmt.Fprintf(p.terminal, "\r%*s\r", p.width, "")
		p.width = 0
	}
}

// progressReader shows how much has been read.
type progressReader struct {
	io.Reader
	progress *progress
	name     string
	bytes    int
}

func (r *progressReader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	r.bytes += n
	r.progress.show("Reading %s: %d KiB", r.name, r.bytes>>10)
	return n, err
}
