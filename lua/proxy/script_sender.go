package proxy

import (
	"context"

	"github.com/redis/go-redis/v9"

	"sluice/lua"
	"sluice/resp"
)

// word is an argument that go-redis takes by pointer, which spares an allocation for each.
type word []byte

// MarshalBinary returns the word.
func (w *word) MarshalBinary() ([]byte, error) { return *w, nil }

// scriptCall is one call of the script, for jobs of one slot.
type scriptCall struct {
	jobs  []*job
	keys  int
	words []any
	cmd   *redis.RawCmd
}

// scriptSender makes one round trip at a time, and reuses its memory.
type scriptSender struct {
	engine *Engine
	client *redis.Client
	calls  []scriptCall
	open   map[int]int // by slot, the call that can take more jobs
}

func (s *scriptSender) send(ctx context.Context, jobs []*job) {
	s.pack(jobs)
	pipeline, loaded := s.client.Pipeline(), false
	for i := range s.calls {
		call := &s.calls[i]
		withText := false
		for _, j := range call.jobs {
			withText = withText || j.withText && !loaded
		}
		loaded = loaded || withText
		if call.jobs[0].asking {
			_ = pipeline.Process(ctx, rawCommand("ASKING")) // only queues
		}
		call.words = s.engine.startScriptCall(call.words, withText, call.keys)
		for _, j := range call.jobs {
			for _, d := range j.decisions[:j.sent] {
				call.words = appendWords(call.words, d.keys)
			}
		}
		for _, j := range call.jobs {
			for _, d := range j.decisions[:j.sent] {
				call.words = d.appendArguments(call.words)
			}
		}
		call.cmd = rawCommand(call.words...)
		_ = pipeline.Process(ctx, call.cmd)
	}
	_, _ = pipeline.Exec(ctx) // each command has its own error
	for i := range s.calls {
		call := &s.calls[i]
		call.shareReply()
		clear(call.jobs)
		clear(call.words)
		*call = scriptCall{jobs: call.jobs[:0], words: call.words[:0]}
	}
}

func (e *Engine) startScriptCall(words []any, withText bool, keys int) []any {
	if withText {
		return append(words, "EVAL", &e.script, keys)
	}
	return append(words, "EVALSHA", &e.hash, keys)
}

func appendWords(words []any, more []word) []any {
	for i := range more {
		words = append(words, &more[i])
	}
	return words
}

// pack puts each job whole into one call, so that no part of it can run before an earlier part.
func (s *scriptSender) pack(jobs []*job) {
	if s.open == nil {
		s.open = map[int]int{}
	}
	clear(s.open)
	s.calls = s.calls[:0]
	for _, j := range jobs {
		alone := j.alone || j.asking
		at, found := s.open[j.slot]
		if alone || !found || s.calls[at].keys+j.weight > maxScriptKeys {
			if at = len(s.calls); at < cap(s.calls) {
				s.calls = s.calls[:at+1]
			} else {
				s.calls = append(s.calls, scriptCall{})
			}
			if !alone {
				s.open[j.slot] = at
			}
		}
		call := &s.calls[at]
		call.jobs, call.keys = append(call.jobs, j), call.keys+j.weight
	}
}

// shareReply gives each job its answers. The script may have stopped early, and then the last jobs get none.
func (call *scriptCall) shareReply() {
	reply, err := replyOf(call.cmd)
	fault := errorText(reply)
	header, rest, _ := resp.ReadElement(reply)
	if err == nil && fault == "" && header.Kind != resp.KindArray {
		err = lua.ErrBadReply
	}
	answers, cut := header.Members()/lua.AnswerValues, false
	for _, j := range call.jobs {
		for ; err == nil && answers > 0 && j.answered < j.sent; answers-- {
			if rest, err = j.decisions[j.answered].answer.Read(rest); err == nil {
				j.answered++
			}
		}
		j.fault, j.err = fault, err
		if !cut && fault == "" && j.answered < j.sent {
			cut, j.alone = true, true // it may need many calls, and must not keep others waiting behind it
		}
	}
}
