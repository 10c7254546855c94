package command

import (
	"crypto/sha1"
	"encoding/hex"
	"strings"

	"sluice/lua/vm"
	"sluice/store"
)

// scriptSHA is a script's SHA-1 in lower-case hexadecimal.
type scriptSHA [2 * sha1.Size]byte

func hashScript(source []byte) (sha scriptSHA) {
	sum := sha1.Sum(source)
	hex.Encode(sha[:], sum[:])
	return sha
}

// script is a compiled script.
type script struct {
	sha     scriptSHA
	source  string
	program *vm.Program
	// A script with a shebang says whether it writes. Any other is found out when it does.
	hasShebang, noWrites bool
}

// newScript compiles a script, or returns the text of an error reply.
func newScript(machine *vm.Machine, source string) (*script, string) {
	s, body := &script{sha: hashScript([]byte(source)), source: source}, source
	if s.hasShebang = strings.HasPrefix(source, "#!"); s.hasShebang {
		end := strings.IndexByte(source, '\n')
		if end < 0 || end > maxScriptErrorBytes {
			return nil, "ERR Invalid script shebang"
		}
		if problem := s.readShebang(strings.Fields(source[:end])); problem != "" {
			return nil, problem
		}
		body = source[end:]
	}
	var err error
	if s.program, err = machine.Compile("@user_script", body); err != nil {
		return nil, "ERR Error compiling script (new function): " + err.Error()
	}
	return s, ""
}

func (s *script) readShebang(words []string) (problem string) {
	if words[0] != "#!lua" {
		return "ERR Unexpected engine in script shebang: " + words[0]
	}
	for _, option := range words[1:] {
		flags, ok := strings.CutPrefix(option, "flags=")
		if !ok {
			return "ERR Unknown lua shebang option: " + option
		}
		if flags == "" {
			continue
		}
		for flag := range strings.SplitSeq(flags, ",") {
			switch flag {
			case "no-writes":
				s.noWrites = true
			case "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys":
			default:
				return "ERR Unexpected flag in script shebang: " + flag
			}
		}
	}
	return ""
}

// scriptCache saves a node from compiling and hashing again. Only the store says which scripts are known.
type scriptCache struct {
	bySHA    map[scriptSHA]*script
	bySource map[string]*script
	bytes    int
}

func (cache *scriptCache) add(s *script) {
	if cache.bySHA == nil {
		cache.bySHA, cache.bySource = map[scriptSHA]*script{}, map[string]*script{}
	}
	cache.bytes += len(s.source)
	for _, victim := range cache.bySource { // a map's order is random enough
		if len(cache.bySource) < maxCompiledScripts && cache.bytes <= maxCompiledBytes {
			break
		}
		delete(cache.bySHA, victim.sha)
		delete(cache.bySource, victim.source)
		cache.bytes -= len(victim.source)
	}
	cache.bySHA[s.sha], cache.bySource[s.source] = s, s
}

// The store's Scripts space has each source under its SHA-1, and two ledgers, in one of which each
// script is listed by arrival with its size as its weight. Their keys are part of the data format.
var (
	loadedLedger = []byte("loaded")
	sentLedger   = []byte("sent")
)

// findSource looks up a SHA-1 in any letter case, and leaves it in s.wanted.
func (s *scriptState) findSource(state *store.Store, word []byte) store.Item {
	if len(word) != len(s.wanted) {
		return store.Item{}
	}
	for i, b := range word {
		s.wanted[i] = toLower(b)
	}
	return state.Find(store.Scripts, s.wanted[:])
}

func ledgerHasRoom(ledger *store.Item, s *script, count int, bytes int64) bool {
	return ledger.Len() < count && ledger.Weight()+int64(len(s.source)) <= bytes
}

func recordScript(state *store.Store, ledger *store.Item, s *script) {
	entry := store.Entry{Member: s.sha[:], Weight: int64(len(s.source))}
	if count := ledger.Len(); count > 0 {
		entry.Rank = ledger.At(count-1).Rank + 1
	}
	ledger.SetEntry(store.SortedSet, entry, store.Never)
	if stored := state.Find(store.Scripts, s.sha[:]); !stored.Exists() {
		stored.Put(store.String, []byte(s.source), store.Never)
	}
}

// keepSentScript stores a script from EVAL, unless it is known, and drops the oldest to make room.
func keepSentScript(state *store.Store, s *script) {
	if stored := state.Find(store.Scripts, s.sha[:]); stored.Exists() {
		return
	}
	ledger := state.Find(store.Scripts, sentLedger)
	for ledger.Exists() && !ledgerHasRoom(&ledger, s, maxSentScripts, maxSentBytes) {
		sha := scriptSHA(ledger.At(0).Member)
		oldest := state.Find(store.Scripts, sha[:])
		oldest.Delete()
		ledger.RemoveRange(0, 1)
	}
	recordScript(state, &ledger, s)
}

// keepLoadedScript stores a script until SCRIPT FLUSH, and reports whether there was room.
func keepLoadedScript(state *store.Store, s *script) bool {
	ledger := state.Find(store.Scripts, loadedLedger)
	if _, loaded := ledger.Lookup(s.sha[:]); loaded {
		return true
	}
	if !ledgerHasRoom(&ledger, s, maxLoadedScripts, maxLoadedBytes) {
		return false
	}
	sent := state.Find(store.Scripts, sentLedger)
	sent.RemoveMember(s.sha[:])
	recordScript(state, &ledger, s)
	return true
}
