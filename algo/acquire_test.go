package algo

import (
	"errors"
	"testing"
)

func TestAcquire(t *testing.T) {
	const now = testEpoch
	// The others hold 3, and give up 1 each second.
	freedAt := func(cost int64) int64 { return now + cost*Second }
	for _, row := range []struct {
		name      string
		size, own int64
		charge    Charge
		want      Verdict
	}{
		{"room", 5, 0, Charge{Cost: 2}, Verdict{false, 5, 0, None, Minute + Second, 0}},
		{"no room", 5, 0, Charge{Cost: 4}, Verdict{true, 5, 2, 2 * Second, 3 * Second, 0}},
		{"never", 5, 0, Charge{Cost: 6}, Verdict{true, 5, 2, None, 3 * Second, 0}},
		{"peek", 5, 0, Charge{Cost: 1, Peek: true}, Verdict{false, 5, 2, None, 3 * Second, 0}},
		{"renewal under a limit of 0", 0, 2, Charge{Cost: 2}, Verdict{false, 0, 0, None, Minute + Second, 0}},
		{"renewal for less", 5, 2, Charge{Cost: 1}, Verdict{false, 5, 1, None, Minute + Second, 0}},
		{"renewal for more", 5, 1, Charge{Cost: 2}, Verdict{false, 5, 0, None, Minute + Second, 0}},
		{"renewal for too much", 5, 2, Charge{Cost: 3}, Verdict{true, 5, 0, Second, Hour, 0}},
	} {
		l := Limit{Kind: Acquire, Size: row.size, Period: Minute}
		held := Held{Own: row.own, OwnExpiry: min(row.own, 1) * (now + Hour), Others: 3, OthersCost: 3, OthersLast: now + 3*Second}
		if got, _, err := l.Acquire(row.charge, held, now, Second, freedAt); got != row.want || err != nil {
			t.Errorf("%s: got %+v, %v, want %+v", row.name, got, err, row.want)
		}
	}

	l := Limit{Kind: Acquire, Size: MaxSize, Period: Minute}
	if _, _, err := l.Acquire(Charge{Cost: 1}, Held{Others: MaxHolders, OthersCost: MaxHolders}, now, 0, freedAt); !errors.Is(err, ErrTooManyHolders) {
		t.Errorf("one holder too many got %v", err)
	}
}
