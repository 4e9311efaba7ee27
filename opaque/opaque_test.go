package opaque_test

import (
	"crypto/aes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/opaque"
)

const (
	nist128 = "2B7E151628AED2A6ABF7158809CF4F3C"
	nist192 = nist128 + "EF4359D8D580AA4F"
	nist256 = nist192 + "7F036D6F04FC6A94"
)

func codec(t testing.TB, hexKey, tag string, cfg opaque.Config) *opaque.Codec {
	t.Helper()
	key, err := opaque.ParseKey(hexKey)
	expect.NoError(t, err)
	c, err := opaque.New(key, tag, cfg)
	expect.NoError(t, err)
	return c
}

func checkPair(t *testing.T, c *opaque.Codec, id, public int64) {
	t.Helper()
	if got, err := c.Encode(id); err != nil || got != public {
		t.Errorf("Encode(%d) = %d, %v; want %d", id, got, err, public)
	}
	if got, err := c.Decode(public); err != nil || got != id {
		t.Errorf("Decode(%d) = %d, %v; want %d", public, got, err, id)
	}
}

func TestItMatchesNISTsDecimalSamples(t *testing.T) {
	for _, s := range []struct {
		key, tweak string
		want       int64
	}{
		{nist128, "", 2433477484},
		{nist128, "9876543210", 6124200773},
		{nist192, "", 2830668132},
		{nist192, "9876543210", 2496655549},
		{nist256, "", 6657667009},
		{nist256, "9876543210", 1001623463},
	} {
		checkPair(t, codec(t, s.key, s.tweak, opaque.Config{Digits: 10}), 123456789, s.want)
	}
}

func TestItMatchesBouncyCastle(t *testing.T) {
	data, err := os.ReadFile("testdata/ff1-vectors.tsv")
	expect.NoError(t, err)
	checked := 0
	for line := range strings.Lines(string(data)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		var key, tag string
		var radix, length int
		var id, public int64
		if _, err := fmt.Sscan(line, &key, &tag, &radix, &length, &id, &public); err != nil {
			t.Fatal(err)
		}
		cfg := opaque.Config{Digits: length}
		if radix == 2 {
			cfg = opaque.Config{Bits: length}
		}
		checkPair(t, codec(t, key, tag, cfg), id, public)
		checked++
	}
	if checked != 36 {
		t.Errorf("checked %d vectors, want 36", checked)
	}
}

func TestOneCodecOnManyGoroutinesPermutesAllOfSixDigits(t *testing.T) {
	c := codec(t, nist128, "order", opaque.Config{Digits: 6})
	const workers = 4
	publics := make([]int64, c.Max())
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			for i := w; i < len(publics); i += workers {
				publics[i], _ = c.Encode(int64(i + 1))
			}
		})
	}
	wg.Wait()
	seen := make([]bool, c.Max()+1)
	for i, public := range publics {
		if public < 1 || public > c.Max() || seen[public] {
			t.Fatalf("Encode(%d) = %d, which is out of range or taken", i+1, public)
		}
		seen[public] = true
	}
}

func TestAValueOutsideTheWidthIsAnError(t *testing.T) {
	for cfg, largest := range map[opaque.Config]int64{{Digits: 6}: 999999, {Bits: 53}: 1<<53 - 1, {}: math.MaxInt64} {
		c := codec(t, nist128, "order", cfg)
		if c.Max() != largest {
			t.Errorf("%+v: Max is %d, want %d", cfg, c.Max(), largest)
		}
		for _, n := range []int64{0, -1, largest + 1} {
			_, encode := c.Encode(n)
			_, decode := c.Decode(n)
			_, text := c.EncodeText(n)
			_, decimal := c.EncodeDecimal(n)
			for _, err := range []error{encode, decode, text, decimal} {
				if !errors.Is(err, allot.ErrInvalid) {
					t.Errorf("%+v, %d: got %v, want ErrInvalid", cfg, n, err)
				}
			}
		}
	}
}

func TestEachWayThatNewFails(t *testing.T) {
	key, _ := opaque.ParseKey(nist128)
	for _, c := range []struct {
		key  opaque.Key
		tag  string
		cfg  opaque.Config
		want string
	}{
		{opaque.Key{}, "t", opaque.Config{}, "no key"},
		{key, strings.Repeat("t", 257), opaque.Config{}, "256 bytes"},
		{key, "t", opaque.Config{Digits: 12, Bits: 40}, "not both"},
		{key, "t", opaque.Config{Digits: 5}, "6 to 18"},
		{key, "t", opaque.Config{Digits: 19}, "6 to 18"},
		{key, "t", opaque.Config{Bits: 19}, "20 to 63"},
		{key, "t", opaque.Config{Bits: 64}, "20 to 63"},
	} {
		if _, err := opaque.New(c.key, c.tag, c.cfg); !errors.Is(err, allot.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want ErrInvalid with %q", c.cfg, err, c.want)
		}
	}
}

func TestAKeyIsReadAsPeoplePasteIt(t *testing.T) {
	for _, s := range []string{strings.ToLower(nist128), "\ufeff " + nist128 + "\r\n", `"0x` + nist128 + `"`} {
		checkPair(t, codec(t, s, "", opaque.Config{Digits: 10}), 123456789, 2433477484)
	}
}

func TestAKeyIsNeverShown(t *testing.T) {
	for _, s := range []string{"", nist128[1:], nist128[1:] + "~", nist256 + "00"} {
		_, err := opaque.ParseKey(s)
		if !errors.Is(err, allot.ErrInvalid) || strings.Contains(err.Error(), "7E15") || strings.Contains(err.Error(), "~") {
			t.Errorf("ParseKey(%q): %v", s, err)
		}
	}
	if _, err := opaque.NewKey([]byte("short")); !errors.Is(err, allot.ErrInvalid) {
		t.Errorf("NewKey of 5 bytes: %v", err)
	}
	show := func(hexKey string) string {
		key, _ := opaque.ParseKey(hexKey)
		text, err := json.Marshal(struct{ Key opaque.Key }{key})
		return fmt.Sprintf("%v %+[1]v %#[1]v %s %v", key, text, err)
	}
	if a, b := show(nist128), show(nist256); a != b {
		t.Errorf("two keys print differently: %s and %s", a, b)
	}
}

func TestEncodeAndDecodeDoNotAllocate(t *testing.T) {
	c := codec(t, nist128, "order", opaque.Config{Digits: 12})
	for name, f := range map[string]func(int64) (int64, error){"Encode": c.Encode, "Decode": c.Decode} {
		if n := testing.AllocsPerRun(1000, func() { _, _ = f(42) }); n != 0 {
			t.Errorf("%s allocates %v times", name, n)
		}
	}
}

func BenchmarkTwelveDigits(b *testing.B) {
	c := codec(b, nist128, "order", opaque.Config{Digits: 12})
	b.Run("TenAESBlocks", func(b *testing.B) {
		block, _ := aes.NewCipher(make([]byte, 16))
		buf := make([]byte, 16)
		for b.Loop() {
			for range 10 {
				block.Encrypt(buf, buf)
			}
		}
	})
	b.Run("Encode", func(b *testing.B) {
		for id := int64(1); b.Loop(); id++ {
			_, _ = c.Encode(id)
		}
	})
	b.Run("Decode", func(b *testing.B) {
		for id := int64(1); b.Loop(); id++ {
			_, _ = c.Decode(id)
		}
	})
	b.Run("New", func(b *testing.B) {
		key, _ := opaque.ParseKey(nist128)
		for b.Loop() {
			_, _ = opaque.New(key, "order", opaque.Config{Digits: 12})
		}
	})
}
