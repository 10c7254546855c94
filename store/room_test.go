package store

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestValuesOfChangingLengthKeepTheirNeighbors(t *testing.T) {
	random, s := rand.New(rand.NewPCG(3, 4)), New()
	var want [256][]byte
	for step := range 50_000 {
		key := random.IntN(len(want))
		item := s.Find(0, []byte{byte(key)})
		if !bytes.Equal(item.Value, want[key]) {
			t.Fatalf("step %d: key %d has %v, want %v", step, key, item.Value, want[key])
		}
		length := min(max(len(want[key])+random.IntN(201)-100, 0), maxInlineRecord+100)
		want[key] = bytes.Repeat([]byte{byte(step)}, length)
		item.Put([]Kind{String, List}[key%2], want[key], Never)
	}
}

func TestSlidingLogStaysInPlace(t *testing.T) {
	s := New()
	log, rank := s.Find(0, []byte("log")), int64(0)
	slide := func() {
		rank++
		log.SetEntry(List, Entry{Value: []byte("1700000000.123456"), Rank: rank}, Never)
		log.RemoveRange(0, log.Len()-3)
	}
	for range 4 {
		slide()
	}
	moves := s.layout.moves
	if slide(); s.layout.moves != moves {
		t.Error("the record moved")
	}
}
