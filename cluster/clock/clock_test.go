package clock

import "testing"

func TestSteer(t *testing.T) {
	const second, hour, now = 1_000_000, 3600_000_000, 100 * 3600_000_000
	for _, test := range []struct {
		name   string
		walls  []int64
		voters int
		want   int64 // a second later
	}{
		{"all agree", []int64{now, now, now}, 3, now + second},
		{"one is an hour ahead", []int64{now + hour, now, now}, 3, now + second},
		{"one is an hour behind", []int64{now - hour, now, now}, 3, now + second},
		{"one is ahead and one unknown", []int64{now + hour, now}, 3, now + second},
		{"one is behind and one unknown", []int64{now - hour, now}, 3, now + second},
		{"only a minority is known", []int64{now + hour, now + hour}, 5, now + second},
		{"a majority is ahead", []int64{now + 2*hour, now + hour, now}, 3, now + hour + second},
		{"a majority is behind", []int64{now - hour, now - hour, now}, 3, now + second - second/slowDivisor},
		{"a lone clock steps back", []int64{now - hour}, 1, now + second - second/slowDivisor},
	} {
		c := Resume(now-5, 0)
		if c.Steer(5, test.walls, test.voters); c.Now(5+second) != test.want {
			t.Errorf("%s: the clock is off by %d µs", test.name, c.Now(5+second)-test.want)
		}
	}
}
