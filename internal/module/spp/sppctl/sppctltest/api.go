package sppctltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
)

// httpError is an answer other than success. Any other error is a 500.
type httpError struct {
	code int
	text string
}

func (e httpError) Error() string { return e.text }

// handler returns the JSON of a 200, or nil for a 204.
type handler func(*http.Request) ([]byte, error)

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, err := h(r)
	code, contentType := http.StatusOK, "application/json"
	switch failure, known := errors.AsType[httpError](err); {
	case known:
		code, contentType, reply = failure.code, "text/plain", []byte(failure.text)
	case err != nil:
		code, contentType, reply = http.StatusInternalServerError, "text/plain", []byte("Internal Server Error")
	case reply == nil:
		code = http.StatusNoContent
	}
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(code)
	_, _ = w.Write(reply) // the client may have given up
}

func (c *Ctl) routes() http.Handler {
	mux := http.NewServeMux()
	paths := map[string]bool{}
	handle := func(method, path string, h handler) {
		mux.Handle(method+" /v1"+path, h)
		if !paths[path] {
			mux.Handle("/v1"+path, failWith(http.StatusMethodNotAllowed, func(*http.Request) string { return "Method not allowed." }))
		}
		paths[path] = true
	}
	mux.Handle("/", failWith(http.StatusNotFound, func(r *http.Request) string { return "Not found: '" + r.URL.Path + "'" }))
	handle(http.MethodGet, "/processes", c.processes)
	handle(http.MethodGet, "/primary/status", c.status(kindPrimary))
	handle(http.MethodDelete, "/primary/status", c.command(kindPrimary, fixed("clear")))
	for _, kind := range []string{"nfv", "vf", "mirror", "pcap"} {
		handle(http.MethodGet, "/"+kind+"s/{id}", c.status(kind))
		handle(http.MethodDelete, "/"+kind+"s/{id}", c.exit(kind))
	}
	for _, route := range commandRoutes {
		for _, kind := range route.kinds {
			handle(route.method, "/"+kind+"s/{id}"+route.path, c.command(kind, route.translate))
		}
	}
	return c.logged(mux)
}

func failWith(code int, text func(*http.Request) string) handler {
	return func(r *http.Request) ([]byte, error) { return nil, httpError{code, text(r)} }
}

func (c *Ctl) logged(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		c.requests = append(c.requests, r.Method+" "+r.URL.Path)
		thawed := c.thawed
		c.mu.Unlock()
		if thawed != nil {
			c.held.Add(1)
			select {
			case <-thawed:
			case <-r.Context().Done():
			}
			c.held.Add(-1)
		}
		next.ServeHTTP(w, r)
	})
}

// processes forgets dead secondaries, and keeps a dead primary.
func (c *Ctl) processes(*http.Request) ([]byte, error) {
	type process struct {
		Type     string `json:"type"`
		ClientID int    `json:"client-id,omitempty"`
	}
	list := []process{}
	for _, p := range c.connected() {
		if p.kind != kindPrimary {
			if _, err := p.ask("status"); err != nil {
				c.forget(p)
				continue
			}
		}
		list = append(list, process{p.kind, p.id})
	}
	return json.Marshal(list)
}

func (c *Ctl) find(kind string, r *http.Request) (*peer, error) {
	id, _ := strconv.Atoi(r.PathValue("id")) // the primary's routes have none, and its id is 0
	peers := c.connected()
	if i := slices.IndexFunc(peers, func(p *peer) bool { return p.kind == kind && p.id == id }); i >= 0 {
		return peers[i], nil
	}
	if kind == kindPrimary {
		return nil, httpError{http.StatusNotFound, "primary not found."}
	}
	return nil, httpError{http.StatusNotFound, fmt.Sprintf("sec_id %d not found.", id)}
}

func (c *Ctl) status(kind string) handler {
	return func(r *http.Request) ([]byte, error) {
		p, err := c.find(kind, r)
		if err != nil {
			return nil, err
		}
		reply, err := p.ask("status")
		if err != nil || kind == kindPrimary || kind == "nfv" {
			return reply, err
		}
		var wrapped outcome
		if err := json.Unmarshal(reply, &wrapped); err != nil || kind == "pcap" {
			return wrapped.Info, err
		}
		return workersBody(wrapped.Info)
	}
}

// workersBody turns what a vf or mirror says into the body of a GET.
func workersBody(data []byte) ([]byte, error) {
	var info workersInfo
	if err := json.Unmarshal(data, &info); err != nil {
		return nil, err
	}
	var ports []string
	for i, numbers := range [][]string{info.Phy, info.Vhost, info.Ring} {
		for _, n := range numbers {
			ports = append(ports, fmt.Sprintf("%s:%s", []string{"phy", "vhost", "ring"}[i], n))
		}
	}
	return json.Marshal(struct {
		identity
		Ports      []string    `json:"ports"`
		Components []component `json:"components"`
		Table      []row       `json:"classifier_table,omitempty"`
	}{info.identity, ports, info.Core, info.Table})
}

func (c *Ctl) exit(kind string) handler {
	return func(r *http.Request) ([]byte, error) {
		p, err := c.find(kind, r)
		if err != nil {
			return nil, err
		}
		c.forget(p)
		defer p.conn.Close()
		_, err = p.ask("exit")
		return nil, err
	}
}

// command passes on the refusals of a vf, mirror or pcap. Those of an nfv are lost.
func (c *Ctl) command(kind string, translate func(*form) string) handler {
	return func(r *http.Request) ([]byte, error) {
		p, err := c.find(kind, r)
		if err != nil {
			return nil, err
		}
		f := &form{request: r}
		if body, _ := io.ReadAll(r.Body); r.Method != http.MethodDelete && json.Unmarshal(body, &f.values) != nil {
			return nil, httpError{http.StatusBadRequest, "Not in json format."}
		}
		text := translate(f)
		if f.err != nil {
			return nil, f.err
		}
		reply, err := p.ask(text)
		var answer outcome
		if err == nil && json.Unmarshal(reply, &answer) == nil && len(answer.Results) > 0 && answer.Results[0].Details != nil {
			err = httpError{http.StatusBadRequest, "command error: " + answer.Results[0].Details.Message}
		}
		return nil, err
	}
}
