package command_test

import (
	"testing"

	"sluice/internal/inprocess"
	"sluice/internal/testbed"
)

func TestLimiterCaseFiles(t *testing.T) {
	testbed.RunCases(t, inprocess.Start(t, inprocess.Options{}), "limiters", "throttle-edges", "throttle-recorded")
}
