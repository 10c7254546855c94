package algo

import "testing"

func noDraw() int64 { return 0 }

func (k *key) check(t *testing.T, limits []Limit, c Charge, now int64) (Verdict, int) {
	t.Helper()
	var out Outcome
	position, err := (&Policy{Limits: limits}).Check(c, k.at(now), now, noDraw, &out)
	if err != nil {
		t.Fatal(err)
	}
	k.store(&out, now)
	return out.Verdict, position
}

func TestAPolicyIsItsLimitsOnKeysOfTheirOwn(t *testing.T) {
	forSeeds(t, 300, func(d dice) {
		limits := []Limit{d.limit(Window), d.limit(Window), d.limit(Bucket), d.limit(Leaky)}
		limits[0].Sliding, limits[2].MaxWait = true, 0
		limits[d.IntN(4)].OwnCost = d.upTo(3)
		keys := map[identity]*key{}
		for i := range limits {
			limits[i].Size = max(limits[i].Size, 3)
			keys[limits[i].identity()] = &key{}
		}
		shared, now := key{persistent: d.IntN(2) == 0}, int64(testEpoch)
		for range 60 {
			d.Shuffle(len(limits), func(i, j int) { limits[i], limits[j] = limits[j], limits[i] })
			c := d.charge(&Limit{Kind: Bucket, Size: 3, Period: Minute})
			c.Cost %= 5
			if c.Cost == 0 {
				continue
			}
			var tally Tally
			outs := make([]Outcome, len(limits))
			for i := range limits {
				l := &limits[i]
				if charge, reached := l.InPolicy(c); reached {
					if err := l.Apply(charge, keys[l.identity()].at(now), now, &outs[i]); err != nil {
						t.Fatal(err)
					}
					tally.Add(i+1, l.Kind, &outs[i].Verdict)
				}
			}
			want, wantPosition := tally.Result()
			fullAt := now
			for i := range limits {
				k := keys[limits[i].identity()]
				if !want.Limited {
					k.store(&outs[i], now)
				}
				fullAt = max(fullAt, k.expiry)
			}
			got, position := shared.check(t, limits, c, now)
			if got != want || position != wantPosition || max(shared.expiry, now) != fullAt {
				t.Fatalf("%+v %+v: got %+v at %d until %d, want %+v at %d until %d", limits, c, got, position, shared.expiry, want, wantPosition, fullAt)
			}
			now += d.pause(want)
		}
	})
}

func TestWhatAnEditKeeps(t *testing.T) {
	bucket := func(size, period int64) Limit { return Limit{Kind: Bucket, Size: size, Count: 1, Period: period} }
	window := Limit{Kind: Window, Size: 10, Period: Day}
	sliding := Limit{Kind: Window, Sliding: true, Size: 10, Period: Day}
	leaky := Limit{Kind: Leaky, Size: 10, Count: 1, Period: Hour}
	for _, row := range []struct {
		name          string
		before, after []Limit
		remaining     int64
	}{
		{"a threshold", []Limit{bucket(50, Hour)}, []Limit{bucket(10, Hour)}, 6},
		{"one bucket's period", []Limit{bucket(10, Hour)}, []Limit{bucket(10, Day)}, 6},
		{"beside a matched bucket", []Limit{bucket(10, Hour), bucket(50, Minute)}, []Limit{bucket(50, Minute), bucket(10, Day)}, 6},
		{"two old buckets, one of them full again", []Limit{bucket(10, Hour), bucket(10, 1)}, []Limit{bucket(10, Day)}, 10},
		{"two new buckets", []Limit{bucket(10, Hour)}, []Limit{bucket(10, Day), bucket(10, Minute)}, 10},
		{"another kind of bucket", []Limit{bucket(10, Hour)}, []Limit{leaky}, 10},
		{"a window's mode", []Limit{window}, []Limit{sliding}, 10},
	} {
		var k key
		k.check(t, row.before, Charge{Cost: 3}, testEpoch)
		k.check(t, row.before, Charge{Cost: 1}, testEpoch+5)
		if v, _ := k.check(t, row.after, Charge{Cost: 1, Peek: true}, testEpoch+10); v.Remaining != row.remaining {
			t.Errorf("%s: %d remaining, want %d", row.name, v.Remaining, row.remaining)
		}
	}
}

func TestWhichLimitDecides(t *testing.T) {
	admits := func(remaining int64) Verdict { return Verdict{Remaining: remaining, RetryAfter: None} }
	refuses := func(retry int64) Verdict { return Verdict{Limited: true, RetryAfter: retry} }
	in, out := (&Limit{Chance: Certain}).Sample(Certain-1), (&Limit{}).Sample(0)
	for _, row := range []struct {
		verdicts []Verdict
		want     int
	}{
		{[]Verdict{admits(5), admits(2), admits(2)}, 2},
		{[]Verdict{admits(0), refuses(Second), refuses(Hour), refuses(Hour)}, 3},
		{[]Verdict{refuses(Hour), refuses(None)}, 2},
		{[]Verdict{in, admits(9)}, 2},
		{[]Verdict{admits(0), out}, 2},
		{[]Verdict{out, refuses(1)}, 2},
		{[]Verdict{in, in}, 1},
	} {
		var tally Tally
		for i := len(row.verdicts) - 1; i >= 0; i-- {
			kind := Window
			if row.verdicts[i].Limit == None {
				kind = Sample
			}
			tally.Add(i+1, kind, &row.verdicts[i])
		}
		if v, position := tally.Result(); position != row.want || v != row.verdicts[row.want-1] {
			t.Errorf("%+v: %+v at %d decided, want position %d", row.verdicts, v, position, row.want)
		}
	}
}
