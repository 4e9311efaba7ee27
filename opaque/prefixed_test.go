package opaque

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/expect"
)

const (
	oldKey = "2B7E151628AED2A6ABF7158809CF4F3C"
	newKey = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"
)

func prefixed(t testing.TB, keys, tag, prefix string) *Prefixed {
	t.Helper()
	ring, err := ParseRing(keys)
	expect.NoError(t, err)
	p, err := NewPrefixed(ring, tag, prefix)
	expect.NoError(t, err)
	return p
}

func textOf(t testing.TB, p *Prefixed, id int64) string {
	t.Helper()
	text, err := p.Encode(id)
	expect.NoError(t, err)
	return text
}

func wantID(t testing.TB, p *Prefixed, text string, want int64) {
	t.Helper()
	if id, err := p.Decode(text); id != want || err != nil {
		t.Fatalf("%q gave %d, %v; want %d", text, id, err, want)
	}
}

func wantRefused(t testing.TB, p *Prefixed, text, words string) {
	if id, err := p.Decode(text); !errors.Is(err, allot.ErrInvalid) || !strings.Contains(err.Error(), words) {
		t.Helper()
		t.Fatalf("%.60q gave %d, %v; want an error with %q", text, id, err, words)
	}
}

func TestPrefixedIDsNeverChange(t *testing.T) {
	for _, c := range []struct {
		keys string
		id   int64
		want string
	}{
		{oldKey, 1, "ord_01rge6y5vt98teetpb7y"},
		{oldKey, math.MaxInt64, "ord_02wk5mhydtfr0a52k5gv"},
		{oldKey + ",31:" + newKey, 1042, "ord_z5gt7fcdwtntzy1xtn5h"},
	} {
		p := prefixed(t, c.keys, "order", " ORD_\n")
		if got := textOf(t, p, c.id); got != c.want {
			t.Errorf("%d is %s, want %s", c.id, got, c.want)
		}
		wantID(t, p, c.want, c.id)
		wantID(t, p, " "+strings.ToUpper(c.want)+"\r\n", c.id)
	}
}

func TestEveryWrongMissingExtraOrSwappedCharacterIsAnError(t *testing.T) {
	// With every key number in use, a wrong one is not caught for being unknown.
	keys := oldKey
	for number := 1; number < maxKeys; number++ {
		keys += fmt.Sprintf(",%d:%s", number, oldKey)
	}
	p, random := prefixed(t, keys, "order", "ord"), rand.New(rand.NewPCG(1, 2))
	for range 20 {
		id := 1 + random.Int64N(1<<random.IntN(63))
		text := textOf(t, p, id)
		wantID(t, p, text, id)
		for i := range len(text) {
			wantRefused(t, p, text[:i]+text[i+1:], "")
			for _, c := range lowerAlphabet + "ilou_-\u212a" {
				wantRefused(t, p, text[:i]+string(c)+text[i:], "")
				if c == rune(text[i]) {
					continue
				}
				// The checksum, which is certain, must catch it, and not only the MAC.
				words := ""
				if i >= len("ord_") && strings.ContainsRune(lowerAlphabet, c) {
					words = "checksum"
				}
				wantRefused(t, p, text[:i]+string(c)+text[i+1:], words)
			}
			for j := range i {
				swapped, words := []byte(text), ""
				swapped[i], swapped[j] = text[j], text[i]
				if j >= len("ord_") {
					words = "checksum"
				}
				if text[i] != text[j] {
					wantRefused(t, p, string(swapped), words)
				}
			}
		}
	}
	wantRefused(t, p, "", "does not start with ord_")
	wantRefused(t, p, "ord_"+strings.Repeat("0", 1<<20), "needs 20")
}

func TestTheChecksumCatchesASwapAtAnyDistance(t *testing.T) {
	for distance, power := 1, 32; distance < bodyLength; distance, power = distance+1, power*32%checksumPrime {
		if power == 1 {
			t.Errorf("characters that are %d apart have the same weight", distance)
		}
	}
}

func TestAnIDOfAnotherKindOrInstallationIsAnError(t *testing.T) {
	orders := prefixed(t, oldKey, "order", "ord")
	users, relabelled := prefixed(t, oldKey, "user", "usr"), prefixed(t, oldKey, "order", "usr")
	otherTag, otherKey := prefixed(t, oldKey, "Order", "ord"), prefixed(t, newKey, "order", "ord")
	for id := int64(1); id <= 200; id++ {
		text := textOf(t, orders, id)
		wantRefused(t, users, text, "does not start with usr_")
		wantRefused(t, users, "usr"+text[3:], "was not made for")
		wantRefused(t, relabelled, "usr"+text[3:], "was not made for")
		wantRefused(t, otherTag, text, "was not made for")
		wantRefused(t, otherKey, text, "was not made for")
	}
}

func TestARotationKeepsOldIDsAndWritesNewOnes(t *testing.T) {
	before := prefixed(t, oldKey, "order", "ord")
	standby := prefixed(t, "\ufeff"+oldKey+"\r\n 1 : 0x"+newKey+" : Standby\r\n\r\n", "order", "ord")
	after := prefixed(t, `"1:`+newKey+", "+oldKey+`"`, "order", "ord")
	retired := prefixed(t, "1:"+newKey, "order", "ord")
	old, fresh := textOf(t, before, 7), textOf(t, after, 7)
	if textOf(t, standby, 7) != old || textOf(t, retired, 7) != fresh || old[5:] == fresh[5:] {
		t.Errorf("the old ID is %s, and the new one %s", old, fresh)
	}
	for _, p := range []*Prefixed{standby, after} {
		wantID(t, p, old, 7)
		wantID(t, p, fresh, 7)
	}
	wantRefused(t, before, fresh, "key 1, which is not in the ring")
	wantRefused(t, retired, old, "key 0, which is not in the ring")
}

func TestBadRingsAndPrefixesAreRefusedWithoutShowingAKey(t *testing.T) {
	refused := func(err error, words string) {
		t.Helper()
		if !errors.Is(err, allot.ErrInvalid) || !strings.Contains(err.Error(), words) || strings.Contains(strings.ToUpper(err.Error()), oldKey[:8]) {
			t.Errorf("got %v, want an error with %q and no key", err, words)
		}
	}
	for keys, words := range map[string]string{
		" \n": "empty", oldKey + "," + newKey: "key 0 twice", "32:" + oldKey: "0 to 31", oldKey + ":1": "NUMBER:HEX",
		"1:" + oldKey[1:]: "key 1: ", oldKey + ":standby": "not on standby",
		oldKey + " " + oldKey: "hex digits", // not one key of twice the length
	} {
		_, err := ParseRing(keys)
		refused(err, words)
	}
	_, err := NewRing(map[int]Key{0: {}}, 0)
	refused(err, "opaque.ParseKey")
	_, err = NewPrefixed(Ring{}, "order", "ord")
	refused(err, "no key")
	ring, _ := ParseRing(oldKey)
	for _, prefix := range []string{"", "_", "1st", "a-b", "ord__", "é", `a"`, "a" + oldKey} {
		_, err := NewPrefixed(ring, "order", prefix)
		refused(err, "a prefix is")
	}
}
