package libraries_test

import (
	"slices"
	"testing"

	"sluice/integration/libraries"
	"sluice/internal/testbed"
)

// Two processes share each limit through two followers, so that a library which falls back on its
// own memory, or admits everything after an error, fails.
func TestLibrariesEnforceTheirLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("only drives other processes")
	}
	const limit, calls = 30, 20
	want := slices.Concat(slices.Repeat([]bool{true}, limit), slices.Repeat([]bool{false}, 2*calls-limit))
	cluster := testbed.StartCluster(t, 3)
	followers := cluster.Others(cluster.Leader())
	first, second := followers[0].Addr, followers[1].Addr
	for _, language := range libraries.Languages {
		t.Run(language.Name, func(t *testing.T) {
			driver := language.Prepare(t)
			for _, limiter := range language.Limiters {
				t.Run(limiter, func(t *testing.T) {
					t.Parallel()
					got := driver.Drive(t, limiter, first, limiter, limit, calls)
					got = append(got, driver.Drive(t, limiter, second, limiter, limit, calls)...)
					if !slices.Equal(got, want) {
						t.Errorf("admitted %v, want the first %d", got, limit)
					}
				})
			}
		})
	}
}
