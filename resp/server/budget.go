package server

import "sync"

// budget bounds one use of memory over all connections. Connections that keep nothing never touch it.
type budget struct {
	limit  int
	reason string // why a client is evicted

	mu       sync.Mutex
	used     int
	accounts map[*account]struct{}
}

// account is one connection's part of a budget.
type account struct {
	budget  *budget
	conn    *Conn
	bytes   int
	rank    int64 // the lowest is evicted first
	evicted bool
}

// set records what the connection keeps, and evicts connections until the budget holds.
func (a *account) set(bytes int, rank int64) {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if a.evicted {
		return
	}
	a.rank = rank
	b.resize(a, bytes)
	for b.used > b.limit {
		worst := b.lowestRanked()
		b.resize(worst, 0)
		worst.evicted = true
		worst.conn.evict(b.reason)
	}
}

// users counts the connections that keep anything.
func (b *budget) users() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.accounts)
}

func (b *budget) resize(a *account, bytes int) {
	b.used += bytes - a.bytes
	a.bytes = bytes
	if bytes == 0 {
		delete(b.accounts, a)
		return
	}
	if b.accounts == nil {
		b.accounts = map[*account]struct{}{}
	}
	b.accounts[a] = struct{}{}
}

func (b *budget) lowestRanked() *account {
	var lowest *account
	for a := range b.accounts {
		if lowest == nil || a.rank < lowest.rank {
			lowest = a
		}
	}
	return lowest
}
