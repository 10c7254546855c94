package web

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"sluice/internal/metrics"
	"sluice/resp"
	"sluice/resp/command"
)

type policyList struct {
	// Total is nil until the policies have been read once.
	Total *int     `json:"total"`
	Shown []policy `json:"shown"`
}

type policy struct {
	Name   string         `json:"name"`
	Limits string         `json:"limits"`
	Recent metrics.Counts `json:"recent"`
}

// policyReader reads policies as a client would, which works on every kind of engine. While the
// engine cannot serve, it keeps what it last read.
type policyReader struct {
	last    policyList
	expires time.Time
}

func (p *policyReader) list(recent map[string]metrics.Counts) policyList {
	list := policyList{Total: p.last.Total, Shown: []policy{}}
	for _, shown := range p.last.Shown {
		shown.Recent = recent[shown.Name]
		list.Shown = append(list.Shown, shown)
	}
	return list
}

// refresh reads the busiest policies if there are too many to show, and keeps them in order of name.
func (p *policyReader) refresh(engine command.Engine, recent map[string]metrics.Counts) {
	if time.Now().Before(p.expires) {
		return
	}
	p.expires = time.Now().Add(policiesLifetime)
	lists, err := askPolicies(engine, []string{"LIST"})
	if err != nil {
		return
	}
	names, total := lists[0], len(lists[0])
	p.expires = p.expires.Add(time.Duration(total) * lifetimePerPolicy)
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(recent[b].Total(), recent[a].Total()) })
	names = names[:min(total, maxShownPolicies)]
	slices.Sort(names)

	gets := make([][]string, len(names))
	for i, name := range names {
		gets[i] = []string{"GET", name}
	}
	if lists, err = askPolicies(engine, gets...); err != nil {
		return
	}
	p.last = policyList{Total: &total}
	for i, words := range lists {
		if len(words) > 0 {
			p.last.Shown = append(p.last.Shown, policy{Name: names[i], Limits: strings.Join(words, " ")})
		}
	}
}

// askPolicies runs CL.POLICY subcommands, each of which answers with a list of words or nil.
func askPolicies(engine command.Engine, requests ...[]string) ([][]string, error) {
	unit := command.Unit{Out: &resp.Writer{}}
	for _, request := range requests {
		args := resp.Command{[]byte("CL.POLICY")}
		for _, word := range request {
			args = append(args, []byte(word))
		}
		spec, problem := command.Resolve(args)
		if spec == nil {
			return nil, errors.New(problem)
		}
		unit.Calls = append(unit.Calls, command.Call{Spec: spec, Args: args})
	}
	runner := engine.Attach()
	defer runner.Close()
	for len(unit.Calls) > 0 {
		answered := runner.Run(&unit)
		unit.Calls = unit.Calls[answered:]
	}

	lists, rest := make([][]string, len(requests)), unit.Out.Buf
	for i := range lists {
		var header, word resp.Element
		var ok bool
		if header, rest, ok = resp.ReadElement(rest); !ok || header.Kind == resp.KindError {
			return nil, errors.New("cannot read policies: " + string(header.Text))
		}
		for range header.Members() {
			word, rest, _ = resp.ReadElement(rest)
			lists[i] = append(lists[i], string(word.Text))
		}
	}
	return lists, nil
}
