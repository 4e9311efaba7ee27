package opaque

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"math/big"
	"testing"

	"pgregory.net/rapid"

	"github.com/allot/allot/internal/expect"
)

// slowFF1 follows algorithm 7 of SP 800-38G step by step, with none of ff1's
// shortcuts.
func slowFF1(aesBlock cipher.Block, tweak []byte, radix, n int, x uint64) uint64 {
	power := func(e int) *big.Int { return new(big.Int).Exp(big.NewInt(int64(radix)), big.NewInt(int64(e)), nil) }
	u, v := n/2, n-n/2
	numA, numB := new(big.Int).DivMod(new(big.Int).SetUint64(x), power(v), new(big.Int))
	b := (new(big.Int).Sub(power(v), big.NewInt(1)).BitLen() + 7) / 8
	d := 4*((b+3)/4) + 4
	for i := range 10 {
		in := []byte{1, 2, 1, 0, 0, byte(radix), 10, byte(u)}
		in = binary.BigEndian.AppendUint32(in, uint32(n))
		in = binary.BigEndian.AppendUint32(in, uint32(len(tweak)))
		in = append(in, tweak...)
		for (len(in)+1+b)%16 != 0 {
			in = append(in, 0)
		}
		in = append(append(in, byte(i)), numB.FillBytes(make([]byte, b))...)
		cipher.NewCBCEncrypter(aesBlock, make([]byte, 16)).CryptBlocks(in, in)
		c := new(big.Int).SetBytes(in[len(in)-16:][:d])
		c.Add(c, numA).Mod(c, power([]int{u, v}[i%2]))
		numA, numB = numB, c
	}
	return numA.Mul(numA, power(v)).Add(numA, numB).Uint64()
}

func TestTheShortcutsAgreeWithTheStandardAtEveryWidthAndTweakLength(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.SampledFrom([]int{16, 24, 32}).Draw(t, "key size")
		aesBlock := expect.Value(aes.NewCipher(rapid.SliceOfN(rapid.Byte(), size, size).Draw(t, "key")))
		tweak := rapid.SliceOfN(rapid.Byte(), maxTagBytes, maxTagBytes).Draw(t, "tweak")
		tweak = tweak[:rapid.IntRange(0, maxTagBytes).Draw(t, "tweak length")]
		seed := rapid.Uint64().Draw(t, "value")
		for _, w := range []struct{ radix, from, to int }{{10, 6, 18}, {2, 20, 63}} {
			for n := w.from; n <= w.to; n++ {
				f := newFF1(Key{aesBlock.Encrypt}, string(tweak), w.radix, n)
				x := seed % f.size()
				want := slowFF1(aesBlock, tweak, w.radix, n, x)
				if got, back := f.encrypt(x), f.decrypt(want); got != want || back != x {
					t.Fatalf("radix %d, length %d: %d → %d → %d, want %d between", w.radix, n, x, got, back, want)
				}
			}
		}
	})
}

func TestTheIDThatFF1SendsToZeroTakesThePlaceOfZero(t *testing.T) {
	key, _ := NewKey(make([]byte, 16))
	c, _ := New(key, "order", Config{Digits: 6})
	id, want := int64(c.ff1.decrypt(0)), int64(c.ff1.encrypt(0))
	public, err := c.Encode(id)
	if err != nil || public != want || public == 0 {
		t.Fatalf("Encode(%d) = %d, %v; want %d", id, public, err, want)
	}
	if back, err := c.Decode(public); err != nil || back != id {
		t.Fatalf("Decode(%d) = %d, %v; want %d", public, back, err, id)
	}
}
