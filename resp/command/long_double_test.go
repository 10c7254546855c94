package command

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

// checkLongDoubleSum compares a sum with what math/big makes of the same words.
func checkLongDoubleSum(t *testing.T, a, b string) {
	x, xOK := parseLongDouble([]byte(a))
	y, yOK := parseLongDouble([]byte(b))
	sum, finite := x.add(y)
	if !xOK || !yOK || !finite {
		return
	}
	var exact [2]*big.Float
	for i, word := range []string{a, b} {
		var err error
		if exact[i], _, err = big.ParseFloat(word, 0, longDoubleBits, big.ToNearestEven); err != nil {
			t.Skipf("math/big cannot read %q", word) // a zero with a huge exponent
		}
	}
	if got, want := x.compare(y), exact[0].Cmp(exact[1]); got != want {
		t.Fatalf("%s compares with %s as %d, want %d", a, b, got, want)
	}
	want := strings.TrimSuffix(strings.TrimRight(exact[0].Add(exact[0], exact[1]).Text('f', longDoubleDecimals), "0"), ".")
	if got := string(sum.appendTo(nil)); got != want && (got != "0" || want != "-0") {
		t.Fatalf("%s + %s = %s, want %s", a, b, got, want)
	}
}

func TestLongDoublesAgreeWithMathBig(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() string {
		if random.IntN(3) == 0 { // runs of equal bits make ties and carries
			mantissa := uint64(math.MaxUint64)<<random.IntN(64) ^ random.Uint64N(4)
			return []string{"0x", "-0x"}[random.IntN(2)] + strconv.FormatUint(mantissa, 16) + "p" + strconv.Itoa(random.IntN(140)-135)
		}
		return strconv.FormatFloat(random.NormFloat64()*math.Pow10(random.IntN(26)-6), 'f', random.IntN(20), 64)
	}
	for range 30_000 {
		checkLongDoubleSum(t, draw(), draw())
	}
}

func FuzzLongDouble(f *testing.F) {
	f.Add("10.5", "0.1")
	f.Add("-1e4932", "0x1.8p-3")
	f.Add("0.999999999999999999", "0")
	f.Fuzz(checkLongDoubleSum)
}
