package combine

import (
	"slices"
	"sync"
	"testing"
)

type jobFunc func()

func (f jobFunc) Perform() { f() }

func TestJobsThatWaitRunInOrder(t *testing.T) {
	var q Queue
	var order []int
	done := make(chan struct{})
	q.Add(jobFunc(func() {
		for i := 1; i <= 3; i++ {
			q.Add(jobFunc(func() { order = append(order, i) }), false)
		}
		q.Add(jobFunc(func() { close(done) }), false)
		order = append(order, 0)
	}), false)
	<-done
	if want := []int{0, 1, 2, 3}; !slices.Equal(order, want) {
		t.Fatalf("the order was %v, want %v", order, want)
	}
}

func TestEveryJobRunsOnceAndAlone(t *testing.T) {
	const owners, each = 16, 2000
	var q Queue
	var running sync.WaitGroup
	count := 0
	for range owners {
		running.Go(func() {
			done := make(chan struct{}, 1)
			for range each {
				q.Add(jobFunc(func() {
					count++
					done <- struct{}{}
				}), false)
				<-done
			}
		})
	}
	running.Wait()
	if count != owners*each {
		t.Fatalf("%d jobs ran, want %d", count, owners*each)
	}
}
