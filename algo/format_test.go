package algo

import (
	"encoding/hex"
	"testing"
)

// States outlive releases on disk, so these bytes must not change.
func TestStoredFormats(t *testing.T) {
	for _, row := range []struct {
		limit Limit
		want  string
	}{
		{Limit{Kind: Throttle, Size: 9, Count: 1, Period: 2}, "0201000000000000"},
		{Limit{Kind: Throttle, Size: 9, Count: 300, Period: 601}, "0201000000000000" + "0100" + "2c01"},
		{Limit{Kind: Bucket, Size: 9, Count: 1, Period: 3}, "0301000000000000" + "0001000000000000" + "0000000000000000" + "0100000000000000" + "0003"},
		{Limit{Kind: Window, Size: 9, Period: 16}, "0410001000" + "1001000000000000" + "0100000000000000"},
		{Limit{Kind: Window, Sliding: true, Size: 9, Period: 16}, "0510001a00" + "0100000000000000" + "0001" + "0001000000000000" + "0100000000000000"},
	} {
		var out Outcome
		if err := row.limit.Apply(Charge{Cost: 1}, nil, 256, &out); err != nil || hex.EncodeToString(out.State) != row.want {
			t.Errorf("%+v stored %x, %v, want %s", row.limit, out.State, err, row.want)
		}
	}
}
